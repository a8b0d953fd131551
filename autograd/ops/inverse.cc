// The inverses of a batch of matrices, by Gauss-Jordan elimination with partial
// pivoting. Each column takes a few ops, on the whole batch at once.
#include "autograd/ops/common.h"

namespace tandem {
namespace {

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
    const Tensor pivot_row = gather_in_range(rows, -2, best.expand(one_row));
    rows = where(row_numbers == best, rows.narrow(-2, k, 1), rows);

    const Tensor pivot = pivot_row.narrow(-1, k, 1);
    regular = regular & (pivot != 0);
    const Tensor scaled = pivot_row / pivot;
    rows =
        where(row_numbers == k, scaled, rows - rows.narrow(-1, k, 1) * scaled);
  }
  check_all("inverse: there is a singular matrix", regular);
  return rows.narrow(-1, size, size).clone();
}

TensorList inverse_gradient(const FunctionContext& context) {
  const Tensor transposed = context.saved(0).transpose(-2, -1);
  return {-matmul(matmul(transposed, context.grad()), transposed)};
}

}  // namespace

Tensor Tensor::inverse() const {
  check_floating("inverse", *this);
  if (dim() < 2 || size(-1) != size(-2)) {
    fail("inverse: expected square matrices [..., N, N], but got ", shape());
  }
  return in_float32("inverse", *this, [](const Tensor& x) {
    const auto forward = [&](FunctionContext& context) {
      Tensor inverses = eliminate(x);
      context.save_for_backward({inverses});
      return inverses;
    };
    return custom_function("inverse", {x}, forward, inverse_gradient,
                           {.pure = true});
  });
}

}  // namespace tandem
