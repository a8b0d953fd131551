// Sums and maxima, in float, double or Int64. A thread collects its share in a
// *total*, and the threads' totals are combined pairwise.

template <class T>
struct Sum {
  static __device__ T identity() { return 0; }
  static __device__ T combine(T a, T b) { return op_add(a, b); }

  __device__ void add(T x) { value = combine(value, x); }
  __device__ void settle() {}

  T value = 0;
};

// A thread may add thousands of terms, so a float's total also collects what
// each addition has rounded away. Its error then does not grow with the count.
template <>
struct Sum<float> {
  static __device__ float identity() { return 0; }
  static __device__ float combine(float a, float b) { return a + b; }

  __device__ void add(float x) {
    const float before = value;
    value += x;
    error += x - (value - before);
  }
  // Makes `value` the result. Beside an infinity, the error means nothing.
  __device__ void settle() {
    value = is_nan(value + error) ? value : value + error;
    error = 0;
  }

  float value = 0, error = 0;
};

template <class T>
struct Max {
  static __device__ T identity() {
    return Traits<T>::kFloating ? T(__uint_as_float(0xff800000))  // -infinity
                                : T(kLowest);
  }
  static __device__ T combine(T a, T b) { return op_maximum(a, b); }

  __device__ void add(T x) { value = combine(value, x); }
  __device__ void settle() {}

  T value = identity();
};

// Calls make_trip(i) for every `step`th i from `first` to before `end`. No test
// comes between kUnroll calls, so all their loads can be under way at once.
template <int kUnroll, class Index, class Trip>
__device__ void for_each_trip(Index first, Index end, Index step,
                              Trip make_trip) {
  Index i = first;
#pragma unroll 1
  for (; kUnroll > 1 && i + (kUnroll - 1) * step < end; i += kUnroll * step) {
#pragma unroll
    for (int ahead = 0; ahead < kUnroll; ++ahead) {
      make_trip(i + ahead * step);
    }
  }
#pragma unroll 1
  for (; i < end; i += step) {
    make_trip(i);
  }
}

// Combines the lanes of a pack, pairwise.
template <class Total, class T, int kWidth>
__device__ T reduce_lanes(Pack<T, kWidth> pack) {
#pragma unroll
  for (int i = 0; i + 1 < kWidth; ++i) {  // The pack serves as a queue.
    pack.lanes[i] = Total::combine(pack.lanes[2 * i % kWidth],
                                   pack.lanes[(2 * i + 1) % kWidth]);
  }
  return pack.lanes[kWidth > 1 ? kWidth - 2 : 0];
}

// The shared memory through which threads pass totals. It has 32 bytes for each
// thread, and is free again when a reduction returns.
inline __device__ void* reduction_memory() {
  __shared__ Words<32> memory[kMaxThreads];
  return memory;
}

// Reduces `total` across each row of the block, for all the row's threads. The
// whole block must call it.
template <class Total>
__device__ void reduce_along_x(Total& total, Seat seat) {
  total.settle();
  auto& value = total.value;
  for (unsigned gap = 1; gap < kWarp && gap < seat.size_x; gap *= 2) {
    value = Total::combine(value, __shfl_xor_sync(0xffffffff, value, gap));
  }
  if (seat.size_x <= kWarp) {
    return;
  }
  auto* by_warp = static_cast<decltype(total.value)*>(reduction_memory()) +
                  seat.y * seat.size_x / kWarp;
  if (seat.x % kWarp == 0) {
    by_warp[seat.x / kWarp] = value;
  }
  __syncthreads();
  const unsigned warps = seat.size_x / kWarp;
  value = by_warp[seat.x & (warps - 1)];
  for (unsigned gap = 1; gap < warps; gap *= 2) {
    value = Total::combine(value, __shfl_xor_sync(0xffffffff, value, gap));
  }
  __syncthreads();
}

// Reduces each of `totals` across each column of the block, into the thread
// with y == 0. The whole block must call it.
template <class Total, int kWidth>
__device__ void reduce_along_y(Total (&totals)[kWidth], Seat seat) {
  using T = decltype(Total::value);
  static_assert(kWidth * sizeof(T) <= 32);
  T* own = static_cast<T*>(reduction_memory()) + seat.y * seat.size_x + seat.x;
#pragma unroll
  for (int lane = 0; lane < kWidth; ++lane) {
    totals[lane].settle();
  }
  // In each round, the upper half of the rows that are left hands over.
  for (unsigned half = seat.size_y / 2; half > 0; half /= 2) {
#pragma unroll
    for (int lane = 0; lane < kWidth; ++lane) {
      if (seat.y >= half && seat.y < 2 * half) {
        own[lane * kMaxThreads] = totals[lane].value;
      }
    }
    __syncthreads();
#pragma unroll
    for (int lane = 0; lane < kWidth; ++lane) {
      if (seat.y < half) {
        totals[lane].value = Total::combine(
            totals[lane].value, own[lane * kMaxThreads + half * seat.size_x]);
      }
    }
  }
  __syncthreads();
}

// Whether this block is the last of its column of the grid to get here. If so
// it can read what the others wrote. `arrivals` counts them, and goes back to 0
// for the next launch.
inline __device__ bool is_last_to_arrive(unsigned* arrivals) {
  __shared__ bool is_last;
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0 && threadIdx.y == 0) {
    is_last = atomicInc(arrivals, gridDim.y - 1) == gridDim.y - 1;
    __threadfence();
  }
  __syncthreads();
  return is_last;
}
