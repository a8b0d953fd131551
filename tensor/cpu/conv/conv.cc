#include "tensor/cpu/conv/conv.h"

#include <omp.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "tensor/cpu/matmul/matmul.h"
#include "tensor/cpu/onednn.h"
#include "tensor/cpu/variants.h"
#include "tensor/ir/matrices.h"

namespace tandem::internal::cpu {
namespace {

// Like `as_matmul`, but also takes a 1x1 convolution, with pixels as rows.
std::optional<OpSpec> as_matmul_of_pixels(OpSpec conv) {
  const Window window = conv.attributes.as<ConvAttributes>().window;
  if (window.kernel == Size2d(1) && window.stride == Size2d(1) &&
      window.padding == Size2d(0)) {
    OperandType& other =
        conv.op == Op::kConvWeightGrad ? conv.inputs[1] : conv.outputs[0];
    for (Layout* images : {&conv.inputs[0].layout, &other.layout}) {
      const int64_t channels = images->shape[1];
      *images =
          channels_last({numel(images->shape) / channels, channels, 1, 1});
    }
  }
  std::optional<OpSpec> matmul = as_matmul(conv);
  if (matmul) {
    matmul->inputs[1].dtype = conv.inputs[1].dtype;
    matmul->outputs[0].dtype = conv.output().dtype;
  }
  return matmul;
}

// oneDNN's weight gradient pads the input channels to a whole vector, so for
// that op the thin algorithm is used up to a few more channels.
bool is_thin(Op op, const Sliding& s) {
  const bool takes_more =
      op == Op::kConvWeightGrad && s.window.dilation == Size2d(1);
  return s.window.groups == 1 && !has_long_runs(op, s) &&
         s.channels <= (takes_more ? 2 * kFewChannels - 1 : kFewChannels);
}

// Infinite if winograd.cc does not suit the shape. Its threads take whole
// images, so some may idle.
double cost_of_winograd(Op op, const Sliding& s, int threads) {
  if (!fits_winograd(s) ||
      std::min(s.channels * s.window.stride.width, s.out_channels) < 32 ||
      (op == Op::kConvWeightGrad &&
       std::min<int64_t>(threads, s.batch) > most_weight_copies(s))) {
    return INFINITY;
  }
  return winograd_cost(op, s) *
         static_cast<double>(padded_to(s.batch, threads)) /
         static_cast<double>(s.batch);
}

// The weight gradient's accumulators are four times the size of the weights.
double cost_of_winograd_3x3(Op op, const Sliding& s) {
  return fits_winograd_3x3(s) &&
                 (op != Op::kConvWeightGrad || most_weight_copies(s) >= 4)
             ? winograd_3x3_cost(s)
             : INFINITY;
}

// Whether some row or column of taps falls on padding in every window.
bool has_blind_taps(const Sliding& s, size_t axis) {
  const int64_t stride = s.window.stride[axis];
  for (int64_t tap = 0; tap < s.window.kernel[axis]; ++tap) {
    const int64_t first =
        divide_up(std::max<int64_t>(-s.source(axis, 0, tap), 0), stride);
    if (first >= s.out_size[axis] ||
        s.source(axis, first, tap) >= s.size[axis]) {
      return true;
    }
  }
  return false;
}

ConvProblem without_winograd(ConvProblem problem) {
  problem.allow_winograd = false;
  return problem;
}

// The host memory that the chosen algorithm keeps once it has run.
size_t bytes_for(const ConvProblem& problem, int threads) {
  constexpr size_t kGuardBytes = 20 << 10;
  switch (choose_algorithm(problem, threads)) {
    case ConvAlgorithm::kWinograd3x3:
    case ConvAlgorithm::kWinograd:
      return kGuardBytes + bytes_for(without_winograd(problem), threads);
    case ConvAlgorithm::kGathered:
      return prepare_gathered_conv(problem)->bytes();
    case ConvAlgorithm::kDirect:
      return primitive_bytes(problem.dtype);
    default:
      return 0;
  }
}

std::unique_ptr<Executable> guarded(const ConvProblem& problem,
                                    std::unique_ptr<Executable> winograd);

std::unique_ptr<Executable> prepare_for(const ConvProblem& problem,
                                        int threads) {
  switch (choose_algorithm(problem, threads)) {
    case ConvAlgorithm::kMatmul:
      return prepare_matmul(problem.product.value());
    case ConvAlgorithm::kPlanar:
      return prepare_planar_conv(problem);
    case ConvAlgorithm::kThin:
      return prepare_thin_conv(problem);
    case ConvAlgorithm::kChannelwise:
      return prepare_channelwise_conv(problem);
    case ConvAlgorithm::kDepthwise:
      return prepare_depthwise_conv(problem);
    case ConvAlgorithm::kFewOutputs:
      return prepare_few_outputs_conv(problem);
    case ConvAlgorithm::kGathered:
      return prepare_gathered_conv(problem);
    case ConvAlgorithm::kWinograd3x3:
      return guarded(problem, prepare_winograd_3x3_conv(problem));
    case ConvAlgorithm::kWinograd:
      return guarded(problem, prepare_winograd_conv(problem));
    case ConvAlgorithm::kUnfolded:
      return prepare_unfolded_conv(problem);
    case ConvAlgorithm::kDirect:
      return prepare_direct_conv(problem);
  }
  __builtin_unreachable();
}

// Chooses the algorithm and its work split by the thread count of each run.
class Conv final : public Executable {
 public:
  explicit Conv(ConvProblem problem) : problem_(std::move(problem)) {}

  void run(std::span<void* const> operands) const override {
    const int threads = omp_get_max_threads();
    const Executable* variant = variants_.find(threads);
    if (variant == nullptr) {
      variant = variants_.add(threads, prepare_for(problem_, threads));
    }
    variant->run(operands);
  }

  size_t bytes() const override {
    return bytes_for(problem_, omp_get_max_threads());
  }

 private:
  ConvProblem problem_;
  mutable Variants variants_;
};

// The fallback is a `Conv`, which is prepared lazily, since it seldom runs.
std::unique_ptr<Executable> guarded(const ConvProblem& problem,
                                    std::unique_ptr<Executable> winograd) {
  return guard_winograd(problem, std::move(winograd),
                        std::make_unique<Conv>(without_winograd(problem)));
}

}  // namespace

ConvProblem::ConvProblem(const OpSpec& spec)
    : op(spec.op),
      dtype(spec.dtype),
      types(spec),
      input(op == Op::kConv            ? 0
            : op == Op::kConvInputGrad ? 2
                                       : 1),
      weight(op == Op::kConvWeightGrad ? 2 : 1),
      output(op == Op::kConv ? 2 : 0),
      sliding(spec.attributes.as<ConvAttributes>().window,
              shape_of(spec, input), shape_of(spec, output)),
      allow_winograd(spec.attributes.as<ConvAttributes>().allow_winograd != 0),
      product(as_matmul_of_pixels(spec)) {}

// Winograd must beat a direct sum by enough to be worth its larger rounding
// error. The instructions of bfloat16 multiply twice as fast.
std::optional<ConvAlgorithm> choose_winograd(const ConvProblem& problem,
                                             int threads) {
  const Sliding& s = problem.sliding;
  const bool is_half = problem.dtype == DType::kBFloat16;
  const double general =
      is_half ? INFINITY : cost_of_winograd(problem.op, s, threads);
  const double special = cost_of_winograd_3x3(problem.op, s);
  const bool sums = problem.op == Op::kConvWeightGrad;  // It packs more.
  const double bar = is_half ? (sums ? 0.5 : 0.38) : (sums ? 0.8 : 0.7);
  if (!problem.allow_winograd ||
      std::min(general, special) >= bar * gathered_cost(s)) {
    return std::nullopt;
  }
  return special < general ? ConvAlgorithm::kWinograd3x3
                           : ConvAlgorithm::kWinograd;
}

ConvAlgorithm choose_algorithm(const ConvProblem& problem, int threads) {
  const Sliding& s = problem.sliding;
  if (problem.product) {
    return ConvAlgorithm::kMatmul;
  }
  if (problem.dtype != DType::kFloat32) {
    return s.window.groups > 1 && s.channels == s.window.groups
               ? ConvAlgorithm::kChannelwise
           : problem.op == Op::kConvInputGrad && is_thin(problem.op, s)
               ? ConvAlgorithm::kUnfolded
               : ConvAlgorithm::kGathered;
  }
  if (is_depthwise(s)) {
    return ConvAlgorithm::kDepthwise;
  }
  // On narrower images, vectorizing over pixels would leave most lanes idle.
  constexpr int64_t kMinPlanarWidth = 12;
  if (fits_planar(s) && s.out_size.width >= kMinPlanarWidth) {
    return ConvAlgorithm::kPlanar;
  }
  if (is_thin(problem.op, s)) {
    return problem.op != Op::kConvInputGrad && s.window.dilation == Size2d(1)
               ? ConvAlgorithm::kThin
               : ConvAlgorithm::kUnfolded;
  }
  if (s.out_channels <= kFewChannels && fits_few_outputs(s)) {
    return ConvAlgorithm::kFewOutputs;
  }
  if (const auto winograd = choose_winograd(problem, threads)) {
    return *winograd;
  }
  // oneDNN has tiles of other shapes, for the channels of one vector or less.
  const bool is_narrow =
      std::min(s.channels, s.out_channels) <= kMaxLanes &&
      (s.channels > kFewChannels || !has_long_runs(problem.op, s));
  return (is_narrow || s.window.groups > 1) && is_safe_for_onednn(problem.op, s)
             ? ConvAlgorithm::kDirect
             : ConvAlgorithm::kGathered;
}

bool has_empty_sums(Op op, const Sliding& s) {
  const Size2d size = op == Op::kConv ? s.out_size : s.size;
  for (const size_t axis : {0, 1}) {
    for (int64_t index = 0; index < size[axis]; ++index) {
      if (const auto [first, end] = summed_lines(op, s, axis, index);
          first >= end) {
        return true;
      }
    }
  }
  return false;
}

bool is_safe_for_onednn(Op op, const Sliding& s) {
  // The weight gradient of a strided 1x1 convolution copies the pixels that it
  // needs to its scratchpad, and overruns that if a group has fewer channels
  // than a vector has lanes (github.com/uxlfoundation/oneDNN/issues/6035).
  const bool overruns =
      op == Op::kConvWeightGrad && s.window.kernel == Size2d(1) &&
      s.window.stride != Size2d(1) && s.channels / s.window.groups < 16;
  // With AVX-512 BF16, dilation gives wrong gradients, and the gradient of a
  // tap that sees only padding is left unwritten.
  return !overruns && s.window.dilation == Size2d(1) && !has_blind_taps(s, 0) &&
         !has_blind_taps(s, 1);
}

int64_t most_weight_copies(const Sliding& s) {
  const int64_t images =
      s.batch * (s.pixels() * s.channels + s.out_pixels() * s.out_channels);
  const int64_t weights =
      s.out_channels * s.taps() * s.channels / s.window.groups;
  return 2 + 2 * images / weights;
}

std::unique_ptr<RowSource> prepare_conv_rows(const OpSpec& spec) {
  const ConvProblem problem(spec);
  return problem.product ? prepare_matmul_rows(*problem.product)
                         : prepare_depthwise_rows(problem);
}

std::unique_ptr<Executable> prepare_conv(const OpSpec& spec) {
  return std::make_unique<Conv>(ConvProblem(spec));
}

}  // namespace tandem::internal::cpu
