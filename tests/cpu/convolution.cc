#include "tests/cpu/convolution.h"

#include "tests/ops/reference.h"

namespace tandem::test {
namespace {

using internal::Op;

// Transposes each of the [rows, columns] matrices that fill `values`.
std::vector<double> transpose_each(const std::vector<double>& values,
                                   int64_t rows, int64_t columns) {
  std::vector<double> result(values.size());
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const int64_t inside = i % (rows * columns);
    result[i - inside + inside % columns * rows + inside / columns] = values[i];
  }
  return result;
}

Values from_channels_last(const Shape& shape, const std::vector<double>& data) {
  return {shape, transpose_each(data, shape[2] * shape[3], shape[1])};
}

}  // namespace

Shape ConvLayer::weight() const {
  return {outputs, input[1] / window.groups, window.kernel.height,
          window.kernel.width};
}

Shape ConvLayer::output() const {
  const auto size = [&](size_t axis) {
    const int64_t reach = (window.kernel[axis] - 1) * window.dilation[axis] + 1;
    return (input[2 + axis] + 2 * window.padding[axis] - reach) /
               window.stride[axis] +
           1;
  };
  return {input[0], outputs, size(0), size(1)};
}

internal::OpSpec ConvLayer::spec(Op op, DType dtype,
                                 bool allow_winograd) const {
  const auto operand = [&](const Shape& shape) {
    return internal::OperandType{dtype, false, internal::channels_last(shape)};
  };
  const auto [first, second, result] =
      op == Op::kConv            ? std::array{input, weight(), output()}
      : op == Op::kConvInputGrad ? std::array{output(), weight(), input}
                                 : std::array{output(), input, weight()};
  return {op,
          dtype,
          internal::Attributes::of(
              internal::ConvAttributes{window, allow_winograd ? 1 : 0}),
          {operand(first), operand(second)},
          {operand(result)}};
}

std::vector<double> convolve_by_definition(const internal::OpSpec& spec,
                                           const std::vector<double>& first,
                                           const std::vector<double>& second) {
  const auto window = spec.attributes.as<internal::ConvAttributes>().window;
  const nn::ConvOptions options{.stride = window.stride,
                                .padding = window.padding,
                                .dilation = window.dilation,
                                .groups = window.groups};
  const Values a = from_channels_last(spec.inputs[0].layout.shape, first);
  const Values b = from_channels_last(spec.inputs[1].layout.shape, second);
  const Shape& shape = spec.output().layout.shape;
  const Values result = spec.op == Op::kConv ? reference::conv(a, b, options)
                        : spec.op == Op::kConvInputGrad
                            ? reference::conv_input_grad(a, b, shape, options)
                            : reference::conv_weight_grad(a, b, shape, options);
  return transpose_each(result.data, shape[1], shape[2] * shape[3]);
}

}  // namespace tandem::test
