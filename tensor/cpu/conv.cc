#include "tensor/cpu/conv.h"

#include "tensor/cpu/matmul.h"

namespace tandem::internal::cpu {
namespace {

// Up to here, a direct convolution leaves most of each vector empty.
constexpr int64_t kThinChannels = 4;

const Shape& shape_of(const Call& call, int operand) {
  return (operand < 2 ? call.inputs[operand] : call.output).layout.shape;
}

// Whether each image is one window, so that the convolution is a linear layer.
bool is_one_window(const Sliding& s) {
  return s.window.groups == 1 && s.window.kernel == s.size &&
         s.window.padding == Size2d(0) && s.window.dilation == Size2d(1);
}

Call as_matmul(const ConvProblem& problem) {
  const Sliding& s = problem.sliding;
  const int64_t features = s.pixels() * s.channels;
  const auto matrix = [&](int64_t rows, int64_t columns, bool transposed) {
    return Operand{problem.dtype, false,
                   transposed ? dense({1, columns, rows}, {0, 2, 1})
                              : row_major({1, rows, columns})};
  };
  const Operand input = matrix(s.batch, features, false);
  const Operand weight =
      matrix(s.out_channels, features, problem.op == Op::kConv);
  const Operand output =
      matrix(s.batch, s.out_channels, problem.op == Op::kConvWeightGrad);
  switch (problem.op) {
    case Op::kConv:
      return {Op::kMatmul, problem.dtype, {}, {input, weight}, output};
    case Op::kConvInputGrad:
      return {Op::kMatmul, problem.dtype, {}, {output, weight}, input};
    default:
      return {Op::kMatmul, problem.dtype, {}, {output, input}, weight};
  }
}

}  // namespace

ConvProblem::ConvProblem(const Call& call)
    : op(call.op),
      dtype(call.dtype),
      input(op == Op::kConv            ? 0
            : op == Op::kConvInputGrad ? 2
                                       : 1),
      weight(op == Op::kConvWeightGrad ? 2 : 1),
      output(op == Op::kConv ? 2 : 0),
      sliding(call.attributes.window, shape_of(call, input),
              shape_of(call, output)) {}

std::unique_ptr<Executable> prepare_conv(const Call& call) {
  const ConvProblem problem(call);
  const Sliding& s = problem.sliding;
  if (is_one_window(s)) {
    return prepare_matmul(as_matmul(problem));
  }
  const bool thin = s.window.groups == 1 && s.channels <= kThinChannels;
  return (thin && !getenv("DIRECT")) || call.dtype != DType::kFloat32
             ? prepare_unfolded_conv(problem)
             : prepare_direct_conv(problem);
}

}  // namespace tandem::internal::cpu
