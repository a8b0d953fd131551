// y[i] = factors[i] y[i - 1] + terms[i] along dimension 1 of [outer, size,
// inner]. One thread scans each line in order, so it rounds as the CPU does.

template <class T, class Index>
struct Arguments {
  alignas(8) const T* terms;
  alignas(8) const T* factors;
  alignas(8) T* out;
  alignas(8) Index count;
  alignas(8) Index size;
  alignas(8) Index inner;
  alignas(8) Index reversed;
};

template <class T>
__device__ auto widened(T x) {
  if constexpr (Traits<T>::kFloating) {
    return double(x);
  } else {
    return UInt64(x);
  }
}

template <bool kHasFactors, class T, class Index>
__device__ void scan(const Arguments<T, Index>& a) {
  const auto line = thread_number<Index>();
  if (line >= a.count) {
    return;
  }
  const Index start = line / a.inner * a.size * a.inner + line % a.inner;
  auto total = widened(T{});
  for (Index i = 0; i < a.size; ++i) {
    const Index at = start + (a.reversed != 0 ? a.size - 1 - i : i) * a.inner;
    if (kHasFactors && i > 0) {
      total *= widened(TANDEM_ACCESS(a.factors + at));
    }
    total += widened(TANDEM_ACCESS(a.terms + at));
    TANDEM_ACCESS(a.out + at) = T(total);
  }
}
