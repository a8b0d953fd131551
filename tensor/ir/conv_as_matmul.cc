#include "tensor/ir/conv_as_matmul.h"

namespace tandem::internal {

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
