// Convolution and its two gradients.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>

#include "tensor/cpu/matmul/gathered.h"
#include "tensor/cpu/row_source.h"
#include "tensor/cpu/sliding.h"
#include "tensor/runtime/backend.h"

namespace tandem::internal::cpu {

std::unique_ptr<Executable> prepare_conv(const OpSpec& spec);

// Prepares a 1x1 or depthwise convolution to run a few output rows at a time.
std::unique_ptr<RowSource> prepare_conv_rows(const OpSpec& spec);

// The shape of either input (0 and 1) or of the result (2).
inline const Shape& shape_of(const OpSpec& spec, int operand) {
  return (operand < 2 ? spec.inputs[operand] : spec.output()).layout.shape;
}

// A convolution, its input gradient or its weight gradient. All three relate
// the same three arrays, and differ in which one they compute.
struct ConvProblem {
  explicit ConvProblem(const OpSpec& spec);

  Op op;
  DType dtype;
  ProductTypes types;
  int input, weight, output;  // Positions among the operands.
  Sliding sliding;
  bool allow_winograd;
  std::optional<OpSpec> product;  // The equivalent matmul, if there is one.
};

// At most this many channels, as in an RGB image, are too few to fill a vector.
inline constexpr int kFewChannels = 4;

// Whether the values that a gathered product takes together fill its vectors,
// even if the channels are few, as in a vision transformer's patches.
inline bool has_long_runs(Op op, const Sliding& s) {
  return op != Op::kConvInputGrad && s.window.groups == 1 &&
         s.window.dilation.width == 1 &&
         s.window.kernel.width * s.channels >= 48;
}

inline bool is_depthwise(const Sliding& s) {
  return s.window.groups > 1 && s.channels == s.window.groups &&
         s.out_channels == s.window.groups;
}

enum class ConvAlgorithm {
  kMatmul,
  kChannelwise,
  kDepthwise,
  kPlanar,
  kThin,
  kFewOutputs,
  kWinograd3x3,
  kWinograd,
  kGathered,
  kDirect,
  kUnfolded
};

// Chooses by shape and thread count, never by timing, so that results repeat.
ConvAlgorithm choose_algorithm(const ConvProblem& problem, int threads);

// Either Winograd in float32, if it beats a direct sum in the problem's type.
std::optional<ConvAlgorithm> choose_winograd(const ConvProblem& problem,
                                             int threads);

// Some algorithms give each thread a copy of the weights, or of their gradient.
// Limits the copies to two, plus twice the memory of the input and output.
int64_t most_weight_copies(const Sliding& sliding);

// The rows (axis 0) or columns of the first operand that row or column `index`
// of the result reads. For kConv or kConvInputGrad, without dilation.
struct Lines {
  int64_t first, end;
};
inline Lines summed_lines(Op op, const Sliding& s, size_t axis, int64_t index) {
  const int64_t kernel = s.window.kernel[axis];
  if (op == Op::kConv) {
    const int64_t first = s.source(axis, index, 0);
    return {std::max<int64_t>(first, 0),
            std::min(first + kernel, s.size[axis])};
  }
  const int64_t stride = s.window.stride[axis];
  const int64_t padded = index + s.window.padding[axis];
  return {std::max<int64_t>(padded - kernel + stride, 0) / stride,
          std::min(padded / stride + 1, s.out_size[axis])};
}

// Whether some pixel of the result is a sum of no terms, and so must be zero.
bool has_empty_sums(Op op, const Sliding& sliding);

// False for the shapes that oneDNN gets wrong in some type on some processor.
bool is_safe_for_onednn(Op op, const Sliding& sliding);

// oneDNN's direct convolution; float32 only.
std::unique_ptr<Executable> prepare_direct_conv(const ConvProblem& problem);
// The same, for use inside a `Recipe` of `prepare_onednn`; also takes bfloat16.
std::unique_ptr<Executable> make_direct_conv(const ConvProblem& problem);

// For few input channels: a matmul that reads windows from a padded image. Only
// float32, one group, no dilation, and not the input gradient.
std::unique_ptr<Executable> prepare_thin_conv(const ConvProblem& problem);

// For few input and output channels: vectorizes over pixels; float32 only.
bool fits_planar(const Sliding& sliding);
std::unique_ptr<Executable> prepare_planar_conv(const ConvProblem& problem);

// Depthwise convolution, with one filter for each channel; float32 only.
std::unique_ptr<Executable> prepare_depthwise_conv(const ConvProblem& problem);
std::unique_ptr<RowSource> prepare_depthwise_rows(const ConvProblem& problem);

// For groups of one input channel; float64 only.
std::unique_ptr<Executable> prepare_channelwise_conv(
    const ConvProblem& problem);

// For few output channels: vectorizes over kernel columns too; float32 only.
bool fits_few_outputs(const Sliding& sliding);
std::unique_ptr<Executable> prepare_few_outputs_conv(
    const ConvProblem& problem);

// Products that read the windows in place, in float32, float64 or bfloat16.
bool fits_gathered(const ConvProblem& problem);
double gathered_cost(const Sliding& sliding);
std::unique_ptr<Executable> prepare_gathered_conv(const ConvProblem& problem);

// Winograd's algorithm, with as few as a quarter of the multiplications;
// float32.
bool fits_winograd(const Sliding& sliding);
double winograd_cost(Op op, const Sliding& sliding);
std::unique_ptr<Executable> prepare_winograd_conv(const ConvProblem& problem);

// The same for 3x3 filters alone, with cheaper transforms and more memory.
bool fits_winograd_3x3(const Sliding& sliding);
double winograd_3x3_cost(const Sliding& sliding);
std::unique_ptr<Executable> prepare_winograd_3x3_conv(
    const ConvProblem& problem);

// Runs `winograd` if the values make it accurate enough, and else `direct`.
std::unique_ptr<Executable> guard_winograd(const ConvProblem& problem,
                                           std::unique_ptr<Executable> winograd,
                                           std::unique_ptr<Executable> direct);

// im2col, then a matmul. It takes any shape; in float64, only input gradients.
std::unique_ptr<Executable> prepare_unfolded_conv(const ConvProblem& problem);

}  // namespace tandem::internal::cpu
