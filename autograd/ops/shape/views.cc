#include "autograd/ops/shape/views.h"

#include <numeric>
#include <optional>

#include "autograd/ops/common.h"
#include "autograd/ops/in_place.h"
#include "autograd/tape/subarray.h"
#include "tensor/core/mirror.h"
#include "tensor/core/shown_layout.h"

namespace tandem {
namespace {

using internal::existing_dim;
using internal::Range;
using internal::sliced;

Tensor make_view(const char* name, const Tensor& input, Array array,
                 BackwardFunction rule, const auto&... constants) {
  return attach_function(name, {track(input)},
                         internal::link_view(input, std::move(array)), rule,
                         constants...);
}

// A view that takes some of the input's elements. `within(layout)` says where
// they lie in any layout of the input's shape.
Tensor part_view(const char* name, const Tensor& input, auto within) {
  const Array& array = array_of(input);
  const internal::Subarray own = within(array.layout());
  internal::Edge edge = track(input);
  return within(dense_like(array.layout()))
      .as_view(name, std::move(edge),
               internal::link_view(input, array.view(own.part, own.offset)));
}

}  // namespace

Tensor internal::link_view(const Tensor& input, Array array) {
  Tensor view = wrap(std::move(array));
  TensorImpl& self = impl(view);
  self.is_data = impl(input).is_data;
  if (is_grad_enabled()) {
    self.base = base_of(input);
    self.generation = impl(self.base).generation;
    self.rewrites = impl(root_of(input)).rewrites;
  } else {
    mark_alias(view, input, "a view made under a NoGradGuard");
  }
  return view;
}

Tensor shown_contiguous(Tensor x) {
  const Array& array = array_of(x);
  if (array.numel() > 0 && array.numel() == array.storage()->size) {
    show_row_major(array);
  }
  return x;
}

Range Range::of(const Shape& shape, int64_t dim, int64_t index) {
  const size_t d = existing_dim("select", dim, shape);
  if (index < -shape[d] || index >= shape[d]) {
    fail_as<IndexError>("select: index ", index,
                        " is out of range for dimension ", dim, " of shape ",
                        shape);
  }
  return {d, index < 0 ? index + shape[d] : index, 1, 1};
}

Range Range::of(const Shape& shape, int64_t dim, const Slice& slice) {
  const size_t d = existing_dim("slice", dim, shape);
  const int64_t step = slice.step;
  if (step < 1) {
    fail("slice: the step must be positive, but is ", step, "; see flip()");
  }
  const auto bound = [size = shape[d]](int64_t index) {
    return std::clamp<int64_t>(index < 0 ? index + size : index, 0, size);
  };
  const int64_t first = bound(slice.start.value_or(0));
  const int64_t span = bound(slice.stop.value_or(shape[d])) - first;
  return {d, first, span > 0 ? (span - 1) / step + 1 : 0, step};
}

Tensor internal::sliced(const char* name, const Tensor& input,
                        std::span<const Range> ranges) {
  Array array = array_of(input);
  const Layout whole = dense_like(array.layout());
  Subarray part{whole, whole, 0};
  for (const auto& [dim, first, length, step] : ranges) {
    array = array.slice(dim, first, length, step);
    part.offset += first * whole.strides[dim];
    part.part.shape[dim] = length;
    part.part.strides[dim] *= length > 1 ? step : 1;
  }
  Edge edge = track(input);
  return part.as_view(name, std::move(edge),
                      link_view(input, std::move(array)));
}

Tensor internal::windows_view(const Tensor& input, size_t dim, int64_t count,
                              int64_t size, int64_t step) {
  return part_view("unfold", input, [&](const Layout& whole) {
    Layout windows = whole;
    windows.shape[dim] = count;
    windows.strides[dim] *= count > 1 ? step : 1;
    windows.shape.push_back(size);
    windows.strides.push_back(whole.strides[dim]);
    return Subarray{whole, windows, 0};
  });
}

size_t internal::existing_dim(const char* op, int64_t dim, const Shape& shape) {
  if (shape.empty()) {
    fail_as<IndexError>(op, ": a 0-d tensor has no dimension ", dim);
  }
  return wrap_dim(op, dim, shape);
}

Tensor Tensor::expand(const Shape& shape) const {
  const Array& array = array_of(*this, "expand");
  Shape full = shape;
  for (size_t i = 1; i <= std::min(shape.size(), array.rank()); ++i) {
    if (int64_t& size = full[full.size() - i]; size == -1) {
      size = array.shape()[array.rank() - i];
    }
  }
  check_shape("expand", full);
  if (!broadcasts_to(array.shape(), full)) {
    fail("expand: shape ", array.shape(), " does not broadcast to ", shape);
  }
  return make_view("expand", *this, array.expand(full),
                   internal::pass_gradient);
}

Tensor Tensor::permute(const Dims& dims) const {
  const Array& array = array_of(*this, "permute");
  Shape order;
  Shape inverse = Shape::filled(array.rank(), -1);
  for (size_t i = 0; dims.size() == array.rank() && i < dims.size(); ++i) {
    order.push_back(
        static_cast<int64_t>(wrap_dim("permute", dims[i], array.shape())));
    inverse[order.back()] = static_cast<int64_t>(i);
  }
  if (dims.size() != array.rank() || std::ranges::count(inverse, -1) > 0) {
    fail("permute: ", dims, " must name each dimension of shape ",
         array.shape(), " once");
  }
  return make_view(
      "permute", *this, array.permute(order),
      [](const FunctionContext& context) -> TensorList {
        const std::span<const int64_t> back = context.constants();
        return {context.grad().permute(Dims(back.begin(), back.end()))};
      },
      inverse);
}

Tensor Tensor::transpose(int64_t dim0, int64_t dim1) const {
  const Shape& shape = array_of(*this, "transpose").shape();
  const size_t first = wrap_dim("transpose", dim0, shape);
  const size_t second = wrap_dim("transpose", dim1, shape);
  Shape order = shape;
  std::iota(order.begin(), order.end(), 0);
  if (first != second) {
    std::swap(order[first], order[second]);
  }
  return permute(order);
}

Tensor Tensor::t() const {
  if (array_of(*this, "t").rank() > 2) {
    fail("t: takes at most two dimensions, but the shape is ", shape(),
         "; see transpose()");
  }
  return transpose(0, -1);
}

Tensor Tensor::diagonal(const DiagonalOptions& options) const {
  const Array& array = array_of(*this, "diagonal");
  const Shape& shape = array.shape();
  const size_t down = existing_dim("diagonal", options.dim1, shape);
  const size_t across = existing_dim("diagonal", options.dim2, shape);
  if (down == across) {
    fail("diagonal: dimensions ", options.dim1, " and ", options.dim2,
         " of shape ", shape, " are the same");
  }
  const int64_t offset =
      std::clamp(options.offset, -shape[down], shape[across]);
  const int64_t row = std::max<int64_t>(-offset, 0),
                column = std::max<int64_t>(offset, 0);
  const int64_t length = std::min(shape[down] - row, shape[across] - column);
  const auto within = [&](const Layout& whole) {
    internal::Subarray part{
        whole,
        {},
        length > 0 ? row * whole.strides[down] + column * whole.strides[across]
                   : 0};
    for (size_t d = 0; d < shape.size(); ++d) {
      if (d != down && d != across) {
        part.part.shape.push_back(shape[d]);
        part.part.strides.push_back(whole.strides[d]);
      }
    }
    part.part.shape.push_back(length);
    part.part.strides.push_back(whole.strides[down] + whole.strides[across]);
    return part;
  };
  return part_view("diagonal", *this, within);
}

Tensor as_strided(const Tensor& input, const Shape& size, const Shape& stride,
                  std::optional<int64_t> storage_offset) {
  lay_out_as_shown(array_of(input, "as_strided"));
  check_shape("as_strided", size);
  const Array& array = array_of(input);
  const int64_t room = array.storage()->size;
  const int64_t offset = storage_offset.value_or(array.offset());
  const bool is_empty = numel(size) == 0;
  Layout layout = row_major(size);
  for (size_t d = 0; !is_empty && d < std::min(size.size(), stride.size());
       ++d) {
    layout.strides[d] = size[d] > 1 ? stride[d] : layout.strides[d];
  }
  if (size.size() != stride.size() || !is_valid_view(layout) || offset < 0 ||
      (!is_empty && extent(layout) > room - offset)) {
    fail("as_strided: size ", size, " with stride ", stride, " from ", offset,
         " overlaps itself, or does not lie within ", room, " elements");
  }
  internal::Edge edge = track(input);
  if (edge && (array.numel() != room || !array.covers_storage() ||
               repeats_elements(layout))) {
    fail(
        "as_strided: a gradient is supported only for a tensor that is all of "
        "its memory, and without a stride of 0");
  }
  const internal::Subarray part{array.layout(), layout, is_empty ? 0 : offset};
  return part.as_view(
      "as_strided", std::move(edge),
      internal::link_view(input, Array(array.storage(), layout, part.offset)));
}

Tensor Tensor::narrow(int64_t dim, int64_t start, int64_t length) const {
  const Array& array = array_of(*this, "narrow");
  const size_t d = existing_dim("narrow", dim, array.shape());
  const int64_t size = array.shape()[d];
  const int64_t first = start < 0 ? start + size : start;
  if (first < 0 || first > size || length < 0 || length > size - first) {
    fail("narrow: ", length, " elements from index ", start,
         " do not fit in dimension ", dim, " of shape ", array.shape());
  }
  const Range range{d, first, length, 1};
  return sliced("narrow", *this, {&range, 1});
}

Tensor Tensor::slice(int64_t dim, std::optional<int64_t> start,
                     std::optional<int64_t> stop, int64_t step) const {
  const Range range = Range::of(array_of(*this, "slice").shape(), dim,
                                Slice(start, stop, step));
  return sliced("slice", *this, {&range, 1});
}

Tensor Tensor::select(int64_t dim, int64_t index) const {
  const Range range = Range::of(array_of(*this, "select").shape(), dim, index);
  return sliced("narrow", *this, {&range, 1}).squeeze(dim);
}

}  // namespace tandem
