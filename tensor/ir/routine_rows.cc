#include "tensor/ir/routine_rows.h"

#include "tensor/ir/conv_as_matmul.h"
#include "tensor/ir/matrices.h"

namespace tandem::internal {
namespace {

// Every few rows pass over all of the right operand, so it must stay in the
// second-level cache.
constexpr int64_t kMaxRightElements = 1 << 16;

// Threads would share out the columns of a thin product, or the depth of a deep
// one, and not its rows.
int64_t rows_of_product(const OpSpec& matmul) {
  const Shape& shape = matmul.output().layout.shape;
  const Layout& left = matmul.inputs[0].layout;
  const int64_t m = shape[1], n = shape[2], k = left.shape[2];
  return shape[0] == 1 && m > kMaxPackedRows && n >= kMinPackedColumns &&
                 k <= m + n && k * n <= kMaxRightElements &&
                 !Matrices(left).transposed
             ? m
             : 0;
}

}  // namespace

int64_t independent_rows(const OpSpec& routine) {
  if (routine.dtype != DType::kFloat32) {
    return 0;
  }
  if (routine.op == Op::kMatmul) {
    return rows_of_product(routine);
  }
  if (routine.op != Op::kConv && routine.op != Op::kConvInputGrad) {
    return 0;
  }
  if (const std::optional<OpSpec> product = as_matmul_of_pixels(routine)) {
    return rows_of_product(*product);
  }
  const Shape& shape = routine.output().layout.shape;
  const int64_t groups = routine.attributes.as<ConvAttributes>().window.groups;
  const bool is_depthwise = groups > 1 && shape[1] == groups &&
                            routine.inputs[0].layout.shape[1] == groups;
  return is_depthwise ? shape[0] * shape[2] : 0;
}

}  // namespace tandem::internal
