#include <algorithm>

#include "autograd/ops/common.h"
#include "autograd/ops/indexing/gather.h"
#include "autograd/ops/nn/routines.h"
#include "autograd/ops/shape/views.h"
#include "tensor/ir/resampling.h"

namespace tandem::internal {
namespace {

// The composite does one dimension at a time, with these three.

Tensor pad_with_value(const Tensor& x, int64_t dim, int64_t before,
                      int64_t size, double value) {
  const int64_t after = size - before - x.size(dim);
  const auto border = [&](int64_t amount) {
    Shape shape = x.shape();
    shape[dim] = std::max<int64_t>(amount, 0);
    return tandem::full({}, value, {x.dtype(), x.device()}).expand(shape);
  };
  return cat({border(before),
              x.slice(dim, std::max<int64_t>(-before, 0),
                      x.size(dim) + std::min<int64_t>(after, 0)),
              border(after)},
             dim);
}

// Takes the lines `indices` of `x`, or if `transposed`, adds x's to those.
Tensor move_lines(const Tensor& x, int64_t dim, const ResampledAxis& axis,
                  bool transposed, const std::vector<int64_t>& indices) {
  const Tensor index = tensor(indices, {axis.to}, {.device = x.device()});
  if (!transposed) {
    return select_in_range(x, dim, index);
  }
  const Shape picks = around(x.shape(), dim);
  Shape shape = x.shape();
  shape[dim] = axis.from;
  return gather_or_scatter("resample", Op::kScatterAdd, x.reshape(picks),
                           index.unsqueeze(1).expand(picks), around(shape, dim))
      .reshape(shape);
}

Tensor resample_dim(const Tensor& x, int64_t dim, const ResampledAxis& axis,
                    const ResampleAttributes& attributes) {
  const bool transposed = attributes.transposed != 0;
  if (attributes.mode == Resampling::kConstant) {
    return transposed
               ? pad_with_value(x, dim, -axis.before, axis.from, 0)
               : pad_with_value(x, dim, axis.before, axis.to, attributes.fill);
  }
  const LineSources sources = line_sources(attributes.mode, axis);
  const auto move = [&](const Tensor& lines, const std::vector<int64_t>& at) {
    return move_lines(lines, dim, axis, transposed, at);
  };
  if (sources.upper.empty()) {
    return move(x, sources.lower);
  }
  Shape along = Shape::filled(4, 1);
  along[dim] = axis.to;
  const Tensor weights =
      tensor(sources.weights, along, {x.dtype(), x.device()});
  const Tensor lower = move(transposed ? x * (1 - weights) : x, sources.lower);
  return transposed ? lower + move(x * weights, sources.upper)
                    : lower.lerp(move(x, sources.upper), weights);
}

}  // namespace

Tensor resample_planes(const char* name, const Tensor& x,
                       const ResampleAttributes& attributes) {
  const ResampledAxis& height = attributes.height;
  const ResampledAxis& width = attributes.width;
  const bool transposed = attributes.transposed != 0;
  const Shape shape{x.size(0), transposed ? height.from : height.to,
                    transposed ? width.from : width.to, x.size(3)};
  const Tensor planes = in_row_major(x);
  const auto composite = [&] {
    const Tensor rows = resample_dim(planes, 2, width, attributes);
    const bool is_line =
        height.from == 1 && height.to == 1 && height.before == 0;
    return TensorList{is_line ? rows
                              : resample_dim(rows, 1, height, attributes)};
  };
  return run_routine(name, Op::kResample, {planes}, {{shape, x.dtype()}},
                     Attributes::of(attributes), composite)[0];
}

Tensor resample(const char* name, const Tensor& x, Resampling mode,
                const std::vector<ResampledDim>& dims, double fill) {
  const Shape order = memory_order(array_of(x).layout());
  Shape places = order;
  for (int64_t i = 0; i < x.dim(); ++i) {
    places[order[i]] = i;
  }
  Tensor y = x.permute(order);
  for (auto next = dims.begin(); next != dims.end();) {
    ResampleAttributes attributes{
        .mode = mode, .width = next->axis, .fill = fill};
    const int64_t across = places[next->dim];
    ++next;
    Shape shape = y.shape();
    Shape planes{1, 1, shape[across], 1};
    shape[across] = attributes.width.to;
    int64_t outer = across;
    // Two dimensions that are neighbours in memory are done in one pass.
    if (next != dims.end() && places[next->dim] == across - 1) {
      attributes.height = (next++)->axis;
      planes[1] = attributes.height.from;
      shape[--outer] = attributes.height.to;
    }
    check_shape(name, shape);
    planes[0] = numel({shape.begin(), shape.begin() + outer});
    planes[3] = numel({shape.begin() + across + 1, shape.end()});
    y = resample_planes(name, regroup(y, planes), attributes).reshape(shape);
  }
  // As in PyTorch, only a channels-last image keeps its strides.
  const bool keeps_strides =
      dims.empty() || (x.dim() == 4 && equivalent({x.shape(), x.strides()},
                                                  channels_last(x.shape())));
  return keeps_strides ? y.permute(places)
                       : shown_contiguous(y.permute(places));
}

// The map is linear, but for a constant border.
TensorList resample_gradient(const FunctionContext& context) {
  auto attributes = attributes_of<ResampleAttributes>(context);
  attributes.transposed = 1 - attributes.transposed;
  attributes.fill = 0;
  return {resample_planes("resample", context.grad(), attributes)};
}

}  // namespace tandem::internal
