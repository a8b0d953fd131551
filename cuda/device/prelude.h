// What every kernel's source starts with, after tensor/ir/pointwise_bodies.h.
// NVRTC has no standard headers.
//
// Each primitive is a function named after it. Conversions must agree with
// tensor/ir/half.h, and generators with tensor/ir/random_bits.h.

using UInt16 = unsigned short;  // NOLINT(google-runtime-int)
using UInt8 = unsigned char;

// Every access to global memory goes through this, so that a test can check it.
#ifndef TANDEM_ACCESS
#define TANDEM_ACCESS(pointer) (*(pointer))
#endif

// Memory.

// Adjacent elements, aligned for a single vector load or store.
template <class T, int kWidth>
struct alignas(sizeof(T) * kWidth) Pack {
  T lanes[kWidth];
};

template <int kWidth, class T>
__device__ Pack<T, kWidth> load(const T* from) {
  using Whole = Pack<T, kWidth>;
  return TANDEM_ACCESS(reinterpret_cast<const Whole*>(from));
}

template <int kWidth, class T>
__device__ void store(T* to, const Pack<T, kWidth>& pack) {
  using Whole = Pack<T, kWidth>;
  TANDEM_ACCESS(reinterpret_cast<Whole*>(to)) = pack;
}

template <int kWidth, class T>
__device__ Pack<T, kWidth> load(const T* from, Int64 stride) {
  Pack<T, kWidth> pack;
  for (int lane = 0; lane < kWidth; ++lane) {
    pack.lanes[lane] = TANDEM_ACCESS(from + lane * stride);
  }
  return pack;
}

template <int kWidth, class T>
__device__ void store(T* to, const Pack<T, kWidth>& pack, Int64 stride) {
  for (int lane = 0; lane < kWidth; ++lane) {
    TANDEM_ACCESS(to + lane * stride) = pack.lanes[lane];
  }
}

// Types.

// The 16-bit floats, which convert to float for arithmetic. Both round ties to
// even.
struct Float16 {
  static __device__ Float16 from(float x) {
    const unsigned size = __float_as_uint(x) & 0x7fffffff;
    // Adding 0.5 makes the hardware round a result that is subnormal.
    const unsigned rounded =
        size > 0x7f800000    ? 0x7e00
        : size >= 0x477ff000 ? 0x7c00
        : size < 0x38800000
            ? __float_as_uint(__uint_as_float(size) + 0.5F) - 0x3f000000
            : (size - 0x38000000 + 0xfff + (size >> 13 & 1)) >> 13;
    return {static_cast<UInt16>((__float_as_uint(x) >> 16 & 0x8000) | rounded)};
  }
  __device__ float widen() const {
    const unsigned size = (bits & 0x7fffU) << 13;
    return __uint_as_float(
        (bits & 0x8000U) << 16 |
        (size >= 0x0f800000
             ? size | 0x7f800000
             : __float_as_uint(__uint_as_float(size) * 0x1p112F)));
  }

  UInt16 bits;
};

struct BFloat16 {
  static __device__ BFloat16 from(float x) {
    const unsigned all = __float_as_uint(x);
    return {static_cast<UInt16>((all & 0x7fffffff) > 0x7f800000
                                    ? 0x7fc0
                                    : (all + 0x7fff + (all >> 16 & 1)) >> 16)};
  }
  __device__ float widen() const {
    return __uint_as_float(unsigned{bits} << 16);
  }

  UInt16 bits;
};

constexpr Int64 kLowest = -0x7fffffffffffffff - 1;

template <class To, class From>
__device__ To op_copy(From x) {
  if constexpr (sizeof(From) == 2) {
    return op_copy<To>(x.widen());
  } else if constexpr (sizeof(To) == 2) {
    return To::from(float(x));
  } else if constexpr (Traits<From>::kFloating && !Traits<To>::kFloating &&
                       To(2) != To(1)) {  // Not bool.
    return To(x >= From(-0x1p63) && x < From(0x1p63) ? Int64(x) : kLowest);
  } else {
    return To(x);
  }
}

// Random numbers.

inline __device__ UInt64 random_bits(UInt64 key, UInt64 counter) {
  UInt64 z = key + (counter + 1) * 0x9e3779b97f4a7c15;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

template <class T>
__device__ T op_uniform(UInt64 key, UInt64 counter) {
  constexpr int kDigits = sizeof(T) == 4 ? 24 : 53;
  const UInt64 top = random_bits(key, counter) >> (64 - kDigits);
  return static_cast<T>(top) / static_cast<T>(Int64{1} << kDigits);
}

template <class T>
__device__ T op_normal(UInt64 key, UInt64 counter) {
  const UInt64 bits = random_bits(key, counter);
  const T radius = T((bits >> 32) + 1) * T(0x1p-32);
  const T turns = T(bits & 0xffffffff) * T(0x1p-32);
  return sqrt(-2 * log(radius)) * cos(2 * T(3.141592653589793) * turns);
}

template <class T>
__device__ T op_random_int(UInt64 key, UInt64 counter, UInt64 range) {
  return T(__umul64hi(random_bits(key, counter), range));
}

// Reductions. They accumulate as double or Int64, as the CPU's do, so that the
// order of a sum seldom shows in a float32 result.

template <class T>
struct Sum {
  __device__ void add(T x) { value = op_add(value, x); }

  T value = 0;
};

template <class T>
struct Max {
  __device__ void add(T x) { value = op_maximum(value, x); }

  // -0x10000000000000 is the bit pattern of a double's -infinity.
  T value = Traits<T>::kFloating ? T(__longlong_as_double(-0x10000000000000))
                                 : T(kLowest);
};

// A block has whole warps, at most kMaxThreads threads, and power-of-two
// dimensions. All its threads must call reduce_along_x and reduce_along_y.
// Kernels use __launch_bounds__(kMaxThreads, 1): without the 1, ptxas spills
// registers to fit more blocks on a multiprocessor.
constexpr unsigned kMaxThreads = 256;
constexpr unsigned kWarp = 32;

// A thread's index in its block, and the block's dimensions.
struct Seat {
  unsigned x, y, size_x, size_y;
};

inline __device__ Seat own_seat() {
  return {threadIdx.x, threadIdx.y, blockDim.x, blockDim.y};
}

// A shared launch has 1-D blocks, which each stage views as rows of `size_x`.
inline __device__ Seat seat_in_rows_of(unsigned size_x) {
  return {threadIdx.x % size_x, threadIdx.x / size_x, size_x,
          kMaxThreads / size_x};
}

// Reduces `total` across each row of the block, into the thread with x == 0.
template <class Total>
__device__ void reduce_along_x(Total& total, Seat seat) {
  for (unsigned gap = 1; gap < kWarp && gap < seat.size_x; gap *= 2) {
    total.add(__shfl_xor_sync(0xffffffff, total.value, gap));
  }
  if (seat.size_x <= kWarp) {
    return;
  }
  __shared__ decltype(total.value) by_warp[kMaxThreads / kWarp];
  const unsigned warp = (seat.y * seat.size_x + seat.x) / kWarp;
  if (seat.x % kWarp == 0) {
    by_warp[warp] = total.value;
  }
  __syncthreads();
  for (unsigned i = 1; seat.x == 0 && i < seat.size_x / kWarp; ++i) {
    total.add(by_warp[warp + i]);
  }
  __syncthreads();  // The next call writes the same memory.
}

// Reduces `total` across each column of the block, into the thread with y == 0.
template <class Total>
__device__ void reduce_along_y(Total& total, Seat seat) {
  __shared__ decltype(total.value) by_thread[kMaxThreads];
  const unsigned self = seat.y * seat.size_x + seat.x;
  for (unsigned gap = seat.size_y / 2; gap > 0; gap /= 2) {
    by_thread[self] = total.value;
    __syncthreads();
    if (seat.y < gap) {
      total.add(by_thread[self + gap * seat.size_x]);
    }
    __syncthreads();
  }
}

// Whether this block is the last of its column of the grid to get here. If so
// it can read what the others wrote, with load_fresh. `arrivals` counts them,
// and goes back to 0 for the next launch.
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

// A volatile load, which bypasses the L1 cache to see other blocks' writes.
template <class T>
__device__ T load_fresh(const T* from) {
  return *static_cast<const volatile T*>(&TANDEM_ACCESS(from));
}

// This thread's global index in a 1-D launch.
template <class Index>
__device__ Index thread_number() {
  return Index(blockIdx.x) * Index(blockDim.x) + Index(threadIdx.x);
}
