// Gather and scatter-add along the middle dimension of a table [outer, size,
// inner]. The *picks* [outer, picks, inner] are gather's output or scatter's
// input. An index out of range is skipped: an earlier range check reports it.

template <class T, class Index>
struct Arguments {
  alignas(8) const T* values;
  alignas(8) const Int64* indices;
  alignas(8) T* out;
  alignas(8) Index count;
  alignas(8) Index size;
  alignas(8) Divisor<Index> picks;
  alignas(8) Divisor<Index> inner;
  alignas(8) Index outer_stride;  // These three are strides of `indices`.
  alignas(8) Index pick_stride;
  alignas(8) Index inner_stride;
};

// The table offset of pick `i`, or -1 if its index is out of range.
template <class T, class Index>
__device__ Index place_of(const Arguments<T, Index>& a, Index i) {
  const Index column = i % a.inner;
  const Index pick = i / a.inner % a.picks;
  const Index outer = i / a.inner / a.picks;
  const Int64 index = a.indices[outer * a.outer_stride + pick * a.pick_stride +
                                column * a.inner_stride];
  return index >= 0 && index < a.size
             ? (outer * a.size + Index(index)) * a.inner + column
             : -1;
}

// A thread for each pick.
template <class T, class Index>
__device__ void gather(const Arguments<T, Index>& a) {
  if (const auto i = thread_number<Index>(); i < a.count) {
    const Index place = place_of(a, i);
    a.out[i] = place < 0 ? T{} : a.values[place];
  }
}

// One thread per pick, so the order of additions is nondeterministic. `out`
// must start as zeros.
template <class T, class Index>
__device__ void scatter_atomically(const Arguments<T, Index>& a) {
  if (const auto i = thread_number<Index>(); i < a.count) {
    if (const Index place = place_of(a, i); place >= 0) {
      atomicAdd(&a.out[place], a.values[i]);
    }
  }
}

// Deterministic: one thread per (outer, inner) pair adds its picks in order.
template <class T, class Index>
__device__ void scatter_in_order(const Arguments<T, Index>& a) {
  const auto line = thread_number<Index>();
  for (Index pick = 0; line < a.count && pick < a.picks; ++pick) {
    const Index i =
        (line / a.inner * a.picks + pick) * a.inner + line % a.inner;
    if (const Index place = place_of(a, i); place >= 0) {
      T& total = a.out[place];
      total = op_add(total, a.values[i]);
    }
  }
}
