// reshape and its kin: the same elements in the same order, under another
// shape.
#include <optional>

#include "autograd/ops/common.h"
#include "autograd/ops/shape/views.h"
#include "tensor/core/mirror.h"
#include "tensor/core/shown_layout.h"
#include "tensor/ops/ops.h"

namespace tandem {
namespace {

using internal::existing_dim;

Shape infer_size(const char* op, Shape shape, const Shape& from) {
  const Shape requested = shape;
  int64_t* unknown = std::ranges::find(shape, -1);
  if (unknown != shape.end()) {
    *unknown = 1;
  }
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; })) {
    fail(op, ": shape ", requested,
         " may have one -1, and no other negative size");
  }
  check_shape(op, shape);
  const int64_t known = internal::numel(shape);
  if (unknown != shape.end()) {
    if (known == 0) {
      fail(op, ": the -1 in shape ", requested, " could be any size");
    }
    *unknown = internal::numel(from) / known;
  }
  if (internal::numel(shape) != internal::numel(from)) {
    fail(op, ": shape ", requested, " does not fit the ", internal::numel(from),
         " elements of shape ", from);
  }
  return shape;
}

// When the result shares the input's elements.
enum class Sharing {
  kAlways,
  kIfShownStridesAllow,  // That is, when PyTorch's does.
  kIfRealStridesAllow,
};

Tensor mirror_of(const Tensor& input) {
  Tensor mirror = wrap(make_mirror(array_of(input)));
  internal::TensorImpl& self = internal::impl(mirror);
  self.is_data = internal::impl(input).is_data;
  if (is_grad_enabled()) {
    self.base = input;
    self.generation = internal::impl(input).generation;
    self.is_mirror = true;
    self.rewrites =
        -1;  // So refreshed() gives it a history when one is needed.
  } else {
    internal::mark_alias(mirror, input, "a view made under a NoGradGuard");
  }
  return mirror;
}

// The result, still without its history.
Tensor with_shape(const Tensor& input, const Shape& shape, Sharing sharing) {
  const Array& array = array_of(input);
  const std::optional<Layout> strided = reshape(array.layout(), shape);
  const bool shares =
      sharing == Sharing::kAlways ||
      (sharing == Sharing::kIfRealStridesAllow || is_plain(*array.storage())
           ? strided.has_value()
           : !is_tied_snapshot(*array.storage()) &&
                 reshape(shown_placement(array).layout, shape).has_value());
  if (shares && strided) {
    return internal::link_view(input, array.view(*strided));
  }
  if (shares) {
    const Tensor mirror = mirror_of(input);
    if (const auto layout = reshape(array_of(mirror).layout(), shape)) {
      return internal::link_view(mirror, array_of(mirror).view(*layout));
    }
  }
  const Array copied = copy(array, row_major(array.shape()), array.dtype());
  if (shares) {  // It merges a dimension that was expanded.
    tie_snapshot(copied, array);
  }
  return wrap(copied.view(row_major(shape)));
}

Tensor reshaped(const Tensor& input, const Shape& shape, Sharing sharing) {
  return attach_function(
      "reshape", {track(input)}, with_shape(input, shape, sharing),
      [](const FunctionContext& context) -> TensorList {
        return {internal::regroup(context.grad(), context.input_shape(0))};
      });
}

}  // namespace

Tensor internal::regroup(const Tensor& x, const Shape& shape) {
  return reshaped(x, infer_size("reshape", shape, array_of(x).shape()),
                  Sharing::kIfRealStridesAllow);
}

Tensor Tensor::reshape(const Shape& shape) const {
  const Shape& from = array_of(*this, "reshape").shape();
  return reshaped(*this, infer_size("reshape", shape, from),
                  Sharing::kIfShownStridesAllow);
}

Tensor Tensor::view(const Shape& shape) const {
  const Shape& from = array_of(*this, "view").shape();
  return reshaped(*this, infer_size("view", shape, from), Sharing::kAlways);
}

Tensor Tensor::flatten(int64_t start_dim, int64_t end_dim) const {
  Shape shape = array_of(*this, "flatten").shape();
  const size_t first = wrap_dim("flatten", start_dim, shape);
  const size_t last = wrap_dim("flatten", end_dim, shape);
  if (first > last) {
    fail("flatten: start_dim ", start_dim, " comes after end_dim ", end_dim,
         " in shape ", shape);
  }
  for (size_t d = last; d > first; --d) {
    shape[d - 1] *= shape[d];
    shape.erase(shape.begin() + d);
  }
  return reshape(shape.empty() ? Shape{1} : shape);
}

Tensor Tensor::unflatten(int64_t dim, const Shape& sizes) const {
  Shape shape = array_of(*this, "unflatten").shape();
  size_t d = existing_dim("unflatten", dim, shape);
  const Shape parts = infer_size("reshape", sizes, {shape[d]});
  shape.erase(shape.begin() + d);
  for (const int64_t size : parts) {
    shape.insert(shape.begin() + d++, size);
  }
  return reshaped(*this, shape, Sharing::kAlways);
}

Tensor Tensor::squeeze() const {
  Shape shape;
  std::ranges::copy_if(array_of(*this, "squeeze").shape(),
                       std::back_inserter(shape),
                       [](int64_t size) { return size != 1; });
  return reshaped(*this, shape, Sharing::kAlways);
}

Tensor Tensor::squeeze(int64_t dim) const {
  Shape shape = array_of(*this, "squeeze").shape();
  const size_t d = wrap_dim("squeeze", dim, shape);
  if (!shape.empty() && shape[d] == 1) {
    shape.erase(shape.begin() + d);
  }
  return reshaped(*this, shape, Sharing::kAlways);
}

Tensor Tensor::unsqueeze(int64_t dim) const {
  Shape shape = array_of(*this, "unsqueeze").shape();
  const int64_t rank = std::ssize(shape);
  if (dim < -rank - 1 || dim > rank) {
    internal::fail_as<IndexError>("unsqueeze: dimension ", dim,
                                  " is out of range for shape ", shape,
                                  "; expected ", -rank - 1, " to ", rank);
  }
  shape.insert(shape.begin() + (dim < 0 ? dim + rank + 1 : dim), 1);
  return reshaped(*this, shape, Sharing::kAlways);
}

}  // namespace tandem
