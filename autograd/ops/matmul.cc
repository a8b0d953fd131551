// PyTorch's matmul, with its vectors and broadcast batches, in terms of the
// primitive, which takes matrices.
#include "autograd/ops/common.h"

namespace tandem {
namespace {

using internal::matrix_product;

Shape with_matrix(Shape batch, int64_t rows, int64_t columns) {
  batch.push_back(rows);
  batch.push_back(columns);
  return batch;
}

// Both have at least two dimensions.
Tensor batched_product(const Tensor& a, const Tensor& b) {
  if (a.dim() == 2 && b.dim() == 2) {
    return matrix_product(a, b);
  }
  const Shape batch =
      broadcast_shapes("matmul", batch_of(a.shape()), batch_of(b.shape()));
  const int64_t count = internal::numel(batch);
  const int64_t m = a.size(-2);
  const int64_t k = a.size(-1);
  const int64_t n = b.size(-1);
  const Tensor product =
      b.dim() == 2
          ? matrix_product(a.reshape({count * m, k}), b)
          : matrix_product(
                a.expand(with_matrix(batch, m, k)).reshape({count, m, k}),
                b.expand(with_matrix(batch, k, n)).reshape({count, k, n}));
  return product.reshape(with_matrix(batch, m, n));
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b) {
  if (is_autocast_enabled()) {
    return with_autocast("matmul", matmul, a, b);
  }
  const Shape& left = array_of(a, "matmul").shape();
  const Shape& right = array_of(b, "matmul").shape();
  if (left.empty() || right.empty()) {
    fail("matmul: both operands need a dimension, but they are ", left, " and ",
         right);
  }
  const int64_t rows = right.size() == 1 ? right[0] : b.size(-2);
  if (left.back() != rows) {
    fail("matmul: cannot multiply ", left, " by ", right, ": the inner sizes ",
         left.back(), " and ", rows, " differ");
  }
  if (a.dtype() != b.dtype() || a.dtype() == DType::kBool) {
    fail("matmul: needs two tensors of one numeric type, not ", a.dtype(),
         " and ", b.dtype());
  }
  Tensor product = batched_product(left.size() == 1 ? a.unsqueeze(0) : a,
                                   right.size() == 1 ? b.unsqueeze(1) : b);
  if (left.size() == 1) {
    product = product.squeeze(-2);
  }
  return right.size() == 1 ? product.squeeze(-1) : product;
}

Tensor mm(const Tensor& a, const Tensor& b) {
  if (array_of(a, "mm").rank() != 2 || array_of(b, "mm").rank() != 2) {
    fail("mm: expected [M, K] and [K, N], but got ", a.shape(), " and ",
         b.shape());
  }
  return matmul(a, b);
}

Tensor outer(const Tensor& a, const Tensor& b) {
  if (array_of(a, "outer").rank() != 1 || array_of(b, "outer").rank() != 1) {
    fail("outer: expected two vectors, but got ", a.shape(), " and ",
         b.shape());
  }
  return a.unsqueeze(1) * b;
}

Tensor bmm(const Tensor& a, const Tensor& b) {
  const Shape& left = array_of(a, "bmm").shape();
  const Shape& right = array_of(b, "bmm").shape();
  if (left.size() != 3 || right.size() != 3 || left[0] != right[0]) {
    fail("bmm: expected [B, M, K] and [B, K, N], but got ", left, " and ",
         right);
  }
  return matmul(a, b);
}

Tensor Tensor::matmul(const Tensor& other) const {
  return tandem::matmul(*this, other);
}

Tensor Tensor::mm(const Tensor& other) const {
  return tandem::mm(*this, other);
}

Tensor Tensor::bmm(const Tensor& other) const {
  return tandem::bmm(*this, other);
}

}  // namespace tandem
