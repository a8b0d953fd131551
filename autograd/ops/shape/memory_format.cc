#include "autograd/memory_format.h"

#include <optional>

#include "autograd/ops/common.h"
#include "tensor/ops/ops.h"

namespace tandem {
namespace {

// Nothing if the format is for another number of dimensions.
std::optional<Layout> layout_in(MemoryFormat format, const Shape& shape) {
  if (format == MemoryFormat::kContiguous) {
    return row_major(shape);
  }
  const Shape order = format == MemoryFormat::kChannelsLast
                          ? Shape{0, 2, 3, 1}
                          : Shape{0, 2, 3, 4, 1};
  return order.size() == shape.size()
             ? std::optional(internal::dense(shape, order))
             : std::nullopt;
}

}  // namespace

bool is_contiguous(const Tensor& x, MemoryFormat format) {
  const std::optional<Layout> layout = layout_in(format, x.shape());
  return layout &&
         (x.numel() == 0 || equivalent(*layout, {x.shape(), x.strides()}));
}

Tensor contiguous(const Tensor& x, MemoryFormat format) {
  const std::optional<Layout> layout = layout_in(format, x.shape());
  if (!layout) {
    fail("contiguous: a tensor of shape ", x.shape(), " cannot be ",
         format == MemoryFormat::kChannelsLast ? "channels_last"
                                               : "channels_last_3d");
  }
  if (is_contiguous(x, format)) {
    return x;
  }
  Array copy = internal::copy(array_of(x), *layout, x.dtype());
  copy.storage()->shown = {};  // These strides are the ones to show.
  return attach_function("contiguous", {track(x)}, wrap(std::move(copy)),
                         internal::pass_gradient);
}

}  // namespace tandem
