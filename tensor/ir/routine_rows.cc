#include "tensor/ir/routine_rows.h"

#include <algorithm>
#include <ranges>

#include "tensor/ir/conv_as_matmul.h"
#include "tensor/ir/matrices.h"

namespace tandem::internal {
namespace {

// Each image packs the weights again, or adds to their gradient. So it must be
// this many times as large as they are.
constexpr int64_t kMinImageRatio = 4;
// With more input channels, a convolution's algorithm depends on its batch.
constexpr int64_t kMaxThinChannels = 4;

// Threads would share out the columns of a thin product, or the depth of a deep
// one, and not its rows.
std::vector<RowCut> cuts_of_product(const OpSpec& matmul) {
  const Shape& shape = matmul.output().layout.shape;
  const Layout& layout = matmul.inputs[0].layout;
  const Matrices left(layout);
  const int64_t m = shape[1], n = shape[2], k = layout.shape[2];
  if (shape[0] == 1 && m > kMaxPackedRows && n >= kMinPackedColumns &&
      k <= m + n && k * n <= kMaxWeightElements && !left.transposed) {
    return {{m, {left.row_stride(), 0, n}}};
  }
  return {};
}

const Shape& shape_of(const OpSpec& spec, int operand) {
  return (operand < 2 ? spec.inputs[operand] : spec.output()).layout.shape;
}

// `weights` is the operand that has no batch, if there is one.
RowCut cut_into_images(const OpSpec& spec, int weights = -1) {
  RowCut cut{.rows = shape_of(spec, 0)[0], .by_images = true};
  for (int i = 0; i < 3; ++i) {
    cut.steps[i] = i == weights ? 0 : numel(shape_of(spec, i)) / cut.rows;
  }
  return cut;
}

std::vector<RowCut> cuts_of_conv(const OpSpec& conv) {
  const Window window = conv.attributes.as<ConvAttributes>().window;
  const bool sums = conv.op == Op::kConvWeightGrad;
  const std::optional<OpSpec> product = as_matmul_of_pixels(conv);
  if (product && !sums) {
    return cuts_of_product(*product);
  }
  const Shape& weights = shape_of(conv, sums ? 2 : 1);
  const bool is_depthwise =
      window.groups > 1 && weights[0] == window.groups && weights[1] == 1;
  const bool is_thin = window.groups == 1 && weights[1] <= kMaxThinChannels &&
                       conv.op != Op::kConvInputGrad &&
                       window.dilation == Size2d(1);
  std::vector<RowCut> cuts;
  if (is_depthwise && !sums) {
    // A row of pixels also reads its neighbours, so the input counts as shared.
    const Shape& result = shape_of(conv, 2);
    cuts.push_back({result[0] * result[2], {0, 0, result[1] * result[3]}});
  }
  const RowCut images = cut_into_images(conv, sums ? 2 : 1);
  const int64_t image = std::ranges::max(images.steps);
  const bool may_share_a_group = images.rows >= kMinRows &&
                                 image <= kMaxRowElements &&
                                 images.rows * image >= kMinUncachedElements;
  if ((is_depthwise || is_thin || product) && (!sums || may_share_a_group) &&
      image >= kMinImageRatio * numel(weights)) {
    cuts.push_back(images);
  }
  return cuts;
}

}  // namespace

std::vector<RowCut> row_cuts(const OpSpec& routine) {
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

RowCut cut_for(const OpSpec& routine, int64_t rows) {
  const std::vector<RowCut> cuts = row_cuts(routine);
  return *std::ranges::find_if(
      std::views::reverse(cuts),
      [&](const RowCut& cut) { return cut.rows % rows == 0; });
}

}  // namespace tandem::internal
