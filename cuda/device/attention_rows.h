// What attention's kernels start with. They work on rows of scores or of a
// mask. Each row has a warp, whose lanes take its keys in turn.

template <class T>
__device__ T negative_infinity() {
  return T(__uint_as_float(0xff800000));
}

// The `total` of all the warp's lanes, in each of them.
template <class T, class Combine>
__device__ T across_warp(T total, Combine combine) {
  for (unsigned gap = 1; gap < kWarp; gap *= 2) {
    total = combine(total, __shfl_xor_sync(0xffffffff, total, gap));
  }
  return total;
}

template <class T>
__device__ T warp_sum(T x) {
  return across_warp(x, [](T a, T b) { return a + b; });
}

template <class T>
__device__ T warp_max(T x) {
  return across_warp(x, [](T a, T b) { return op_maximum(a, b); });
}

inline __device__ int own_row() {
  return static_cast<int>(blockIdx.x * blockDim.y + threadIdx.y);
}
inline __device__ int own_lane() { return static_cast<int>(threadIdx.x); }

// Where a query's row lies, by the strides among a kernel's arguments.
template <class Arguments>
__device__ Int64 row_offset(const Arguments& a, int batch, int head,
                            int query) {
  return batch * a.batch_stride + head * a.head_stride + query * a.query_stride;
}

// What an entry of a mask of any type adds to a score.
template <class T, class Mask>
__device__ T bias_of(Mask entry) {
  if constexpr (sizeof(Mask) == sizeof(bool)) {
    return entry ? T(0) : negative_infinity<T>();
  } else {
    return op_copy<T>(entry);
  }
}
