// Integer matmul, which cuBLAS lacks. One thread per output element.

template <class T, class Index>
struct Arguments {
  alignas(8) const T* left;
  alignas(8) const T* right;
  alignas(8) T* out;
  alignas(8) Index count;
  alignas(8) Divisor<Index> m;
  alignas(8) Index k;
  alignas(8) Divisor<Index> n;
  alignas(8) Index left_spacing;
  alignas(8) Index left_row_stride;
  alignas(8) Index left_column_stride;
  alignas(8) Index right_spacing;
  alignas(8) Index right_row_stride;
  alignas(8) Index right_column_stride;
};

template <class T, class Index>
__device__ void matmul(const Arguments<T, Index>& a) {
  const auto i = thread_number<Index>();
  if (i >= a.count) {
    return;
  }
  const Index matrix = i / a.n / a.m;
  const T* row =
      a.left + matrix * a.left_spacing + i / a.n % a.m * a.left_row_stride;
  const T* column =
      a.right + matrix * a.right_spacing + i % a.n * a.right_column_stride;
  T total{};
  for (Index p = 0; p < a.k; ++p) {
    total = op_add(total, op_mul(row[p * a.left_column_stride],
                                 column[p * a.right_row_stride]));
  }
  a.out[i] = total;
}
