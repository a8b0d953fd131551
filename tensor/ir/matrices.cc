#include "tensor/ir/matrices.h"

#include <climits>

namespace tandem::internal {
namespace {

// Whether it is dense along `inner`, with the lines along `outer` apart. cuBLAS
// takes their distance as an int.
bool has_dense_lines(const Layout& layout, size_t outer, size_t inner) {
  const int64_t length = layout.shape[inner];
  const int64_t distance = layout.strides[outer];
  return (length == 1 || layout.strides[inner] == 1) &&
         (layout.shape[outer] == 1 || distance == length ||
          (distance > length && distance <= INT_MAX));
}

}  // namespace

bool Matrices::fits(const Layout& layout) {
  return has_dense_lines(layout, 1, 2) || has_dense_lines(layout, 2, 1);
}

Matrices::Matrices(const Layout& layout)
    : transposed(!has_dense_lines(layout, 1, 2)),
      spacing(layout.shape[0] == 1 ? 0 : layout.strides[0]) {
  const size_t outer = transposed ? 2 : 1;
  leading = layout.shape[outer] == 1 ? layout.shape[3 - outer]
                                     : layout.strides[outer];
}

std::optional<OpSpec> as_matmul(const OpSpec& conv) {
  const Shape& image = (conv.op == Op::kConv            ? conv.inputs[0]
                        : conv.op == Op::kConvInputGrad ? conv.output()
                                                        : conv.inputs[1])
                           .layout.shape;
  const Window window = conv.attributes.as<ConvAttributes>().window;
  if (window.groups != 1 || window.kernel != Size2d(image[2], image[3]) ||
      window.padding != Size2d(0) || window.dilation != Size2d(1)) {
    return std::nullopt;
  }
  const int64_t batch = image[0];
  const int64_t features = numel(image) / batch;
  const int64_t filters =
      (conv.op == Op::kConv ? conv.output() : conv.inputs[0]).layout.shape[1];
  const auto matrix = [&](int64_t rows, int64_t columns, bool transposed) {
    return OperandType{conv.dtype, false,
                       transposed ? dense({1, columns, rows}, {0, 2, 1})
                                  : row_major({1, rows, columns})};
  };
  const OperandType input = matrix(batch, features, false);
  const OperandType weight = matrix(filters, features, conv.op == Op::kConv);
  const OperandType output =
      matrix(batch, filters, conv.op == Op::kConvWeightGrad);
  switch (conv.op) {
    case Op::kConv:
      return OpSpec{Op::kMatmul, conv.dtype, {}, {input, weight}, {output}};
    case Op::kConvInputGrad:
      return OpSpec{Op::kMatmul, conv.dtype, {}, {output, weight}, {input}};
    default:
      return OpSpec{Op::kMatmul, conv.dtype, {}, {output, input}, {weight}};
  }
}

}  // namespace tandem::internal
