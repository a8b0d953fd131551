// The CPU's caches as the compiler sees them, and the routines that it can run
// a few rows at a time.
#include <algorithm>

#include "tensor/cpu/backend.h"
#include "tensor/cpu/conv/conv.h"
#include "tensor/cpu/halves.h"
#include "tensor/cpu/matmul/matmul.h"
#include "tensor/ir/matrices.h"

namespace tandem::internal::cpu {
namespace {

// Running image by image repacks the weights, or adds to their gradient, each
// time. So an image must be this many times as large as the weights.
constexpr int64_t kMinImageRatio = 4;

// Only tall products are split by rows. Threads do better to split a thin one
// by columns, and a deep one along k.
std::vector<RowCut> cuts_of_product(const OpSpec& matmul) {
  const Shape& shape = matmul.output().layout.shape;
  const Layout& layout = matmul.inputs[0].layout;
  const Matrices left(layout);
  const int64_t m = shape[1], n = shape[2], k = layout.shape[2];
  if (shape[0] == 1 && m > kMaxPackedRows && n >= kMinPackedColumns &&
      k <= m + n && k * n <= kLimits.max_weight_elements && !left.transposed) {
    return {{m, {left.row_stride(), 0, n}}};
  }
  return {};
}

// `weights` is the index of the operand with no batch dimension, or -1.
RowCut cut_into_images(const OpSpec& spec, int weights = -1) {
  RowCut cut{.rows = shape_of(spec, 0)[0], .by_images = true};
  for (int i = 0; i < 3; ++i) {
    cut.steps[i] = i == weights ? 0 : numel(shape_of(spec, i)) / cut.rows;
  }
  return cut;
}

std::vector<RowCut> cuts_of_conv(const OpSpec& conv) {
  const ConvProblem problem(conv);
  const Window& window = problem.sliding.window;
  const bool sums = conv.op == Op::kConvWeightGrad;
  if (problem.product && !sums) {
    return cuts_of_product(*problem.product);
  }
  const Shape& weights = shape_of(conv, problem.weight);
  // With more input channels, the algorithm would depend on the batch's size.
  const bool is_thin = window.groups == 1 && weights[1] <= kFewChannels &&
                       conv.op != Op::kConvInputGrad &&
                       window.dilation == Size2d(1);
  std::vector<RowCut> cuts;
  if (is_depthwise(problem.sliding) && !sums) {
    // An output row reads neighbouring input rows, so the input is not split.
    const Shape& result = shape_of(conv, 2);
    cuts.push_back({result[0] * result[2], {0, 0, result[1] * result[3]}});
  }
  const RowCut images = cut_into_images(conv, problem.weight);
  const int64_t image = std::ranges::max(images.steps);
  // A weight gradient that can be split is always summed image by image, so
  // that fusion never changes its bits. So allow it only if it could be fused.
  const bool may_share_a_group =
      images.rows >= kLimits.min_rows && image <= kLimits.max_row_elements &&
      images.rows * image >= kLimits.min_routine_input;
  if ((is_depthwise(problem.sliding) || is_thin || problem.product) &&
      (!sums || may_share_a_group) &&
      image >= kMinImageRatio * numel(weights)) {
    cuts.push_back(images);
  }
  return cuts;
}

std::vector<RowCut> row_cuts(const OpSpec& routine) {
  if (is_gathered_bfloat16(routine)) {
    const std::optional<OpSpec> product =
        routine.op == Op::kMatmul ? routine : ConvProblem(routine).product;
    return product && product->output().dtype == routine.dtype
               ? cuts_of_product(*product)
               : std::vector<RowCut>();
  }
  if (routine.dtype != DType::kFloat32) {
    return {};
  }
  switch (routine.op) {
    case Op::kMatmul:
      return cuts_of_product(routine);
    case Op::kConv:
    case Op::kConvInputGrad:
    case Op::kConvWeightGrad:
      return cuts_of_conv(routine);
    case Op::kPoolSelect:
    case Op::kPoolScatter:
      return {cut_into_images(routine)};
    default:
      return {};
  }
}

std::optional<OperandType> packed_type(const OpSpec& matmul) {
  const Shape& left = matmul.inputs[0].layout.shape;
  const int64_t columns = matmul.output().layout.shape[2];
  if (matmul.dtype != DType::kFloat32 || left[0] != 1 ||
      left[1] < kMinPackedRows || left[1] > kMaxPackedRows ||
      columns < kMinPackedColumns || is_large_matmul(matmul) ||
      Matrices(matmul.inputs[0].layout).transposed) {
    return std::nullopt;
  }
  return OperandType{
      .layout = row_major({1, left[2], padded_to(columns, kPackedColumns)})};
}

}  // namespace

constinit const DeviceLimits kLimits{
    .min_uncached_bytes = 1 << 20,
    .flops_per_compiled_op = 4e6,  // 10 µs, on two cores.
    .min_fused_elements = 1 << 15,
    .max_small_elements = 1 << 13,
    .max_small_cost = 1 << 17,  // Less is not worth a second thread.
    .max_small_input_bytes = 64 << 10,
    .max_held_bytes = 64 << 10,
    .min_rows = 16,  // Threads take whole rows, and should get about as many.
    .max_row_elements = 1 << 17,  // A row fits in the L2 cache.
    .reduces_across_rows = true,
    .row_cuts = row_cuts,
    .max_weight_elements = kMaxRowWeights,
    .min_routine_result = 1 << 16,
    .min_routine_input = 1 << 19,
    .max_merged_depth = 2048,
    .packed_type = packed_type,
    .rounds_float32 = is_gathered_bfloat16,
};

}  // namespace tandem::internal::cpu
