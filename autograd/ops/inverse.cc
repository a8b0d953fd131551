// The inverses of a batch of matrices, by Gauss-Jordan elimination with partial
// pivoting. Each column takes a few ops, on the whole batch at once.
#include "autograd/factories.h"
#include "autograd/ops.h"
#include "autograd/ops/checks.h"
#include "autograd/ops/closed_form.h"
#include "autograd/ops/indexing/gather.h"
#include "autograd/ops/precision.h"
#include "autograd/tape/tensor_impl.h"
#include "tensor/fail.h"

namespace tandem {
namespace {

using internal::JointTerms;
using internal::TensorList;

// Row operations turn [A | I] into [I | the inverse of A].
Tensor eliminate(const Tensor& matrices) {
  const int64_t size = matrices.size(-1);
  const TensorOptions there{matrices.dtype(), matrices.device()};
  const Tensor row_numbers =
      arange(size, {.device = there.device}).unsqueeze(1);
  Tensor rows = cat({matrices, eye(size, there).expand_as(matrices)}, -1);
  Shape one_row = rows.shape();
  one_row[one_row.size() - 2] = 1;
  Tensor regular = full({}, true, {.device = there.device});
  for (int64_t k = 0; k < size; ++k) {
    // Of the rows from k on, the one that is largest in column k swaps with k.
    const Tensor best =
        rows.narrow(-1, k, 1).slice(-2, k).abs().argmax(-2, true) + k;
    const Tensor pivot_row =
        internal::gather_in_range(rows, -2, best.expand(one_row));
    rows = where(row_numbers == best, rows.narrow(-2, k, 1), rows);

    const Tensor pivot = pivot_row.narrow(-1, k, 1);
    regular = regular & (pivot != 0);
    const Tensor scaled = pivot_row / pivot;
    rows =
        where(row_numbers == k, scaled, rows - rows.narrow(-1, k, 1) * scaled);
  }
  internal::check_all("inverse: there is a singular matrix", regular);
  return rows.narrow(-1, size, size).clone();
}

TensorList inverse_gradient(const JointTerms& t) {
  const Tensor transposed = t.outputs[0].transpose(-2, -1);
  return {-matmul(matmul(transposed, t.g[0]), transposed)};
}

}  // namespace

Tensor Tensor::inverse() const {
  if (internal::is_half(*this)) {
    return internal::widened(*this).inverse().to(dtype());
  }
  internal::check_floating("inverse", *this);
  if (dim() < 2 || size(-1) != size(-2)) {
    internal::fail("inverse: expected square matrices [..., N, N], but got ",
                   shape());
  }
  return internal::with_closed_form(
      "inverse", {*this}, {internal::reads_result(0), inverse_gradient}, {},
      [&] { return TensorList{eliminate(*this)}; })[0];
}

}  // namespace tandem
