#include "autograd/ops/indexing/subscripts.h"

#include <algorithm>
#include <optional>

#include "autograd/ops/common.h"
#include "autograd/ops/shape/views.h"
#include "tensor/core/out_of_memory.h"
#include "tensor/ops/ops.h"

namespace tandem {
namespace internal {
namespace {

int64_t dimensions_taken(const TensorIndex& index) {
  if (const auto* tensor = std::get_if<Tensor>(&index)) {
    const DType dtype = array_of(*tensor, "index").dtype();
    const bool is_mask = dtype == DType::kBool || dtype == DType::kUInt8;
    const bool is_number = tensor->dim() == 0 && !is_floating(dtype);
    if (dtype != DType::kInt64 && dtype != DType::kInt32 && !is_mask &&
        !is_number) {
      fail_as<IndexError>("index: a tensor must be int64, int32 or bool, not ",
                          dtype);
    }
    return is_mask ? tensor->dim() : 1;
  }
  return std::holds_alternative<int64_t>(index) ||
         std::holds_alternative<Slice>(index);
}

// PyTorch still takes bytes for a mask, and never for positions.
Tensor bytes_as_mask(const Tensor& index) {
  if (index.dtype() != DType::kUInt8) {
    return index;
  }
  warn("index: uint8",
       concat("index: the uint8 tensor of shape ", index.shape(),
              " is taken for a mask; convert it to bool, or to int64 for "
              "positions"));
  return index.to(DType::kBool);
}

// The dimensions that an ellipsis stands for.
int64_t dimensions_left(const Shape& shape,
                        const std::vector<TensorIndex>& indices) {
  int64_t taken = 0;
  int ellipses = 0;
  for (const TensorIndex& index : indices) {
    taken += dimensions_taken(index);
    ellipses += std::holds_alternative<Ellipsis>(index) ? 1 : 0;
  }
  if (ellipses > 1) {
    fail_as<IndexError>("index: there may be one ellipsis, but there are ",
                        ellipses);
  }
  if (taken > std::ssize(shape)) {
    fail_as<IndexError>("index: ", taken, " indices are too many for shape ",
                        shape);
  }
  return std::ssize(shape) - taken;
}

// x[indices], where each index is in range and has its own one of `dims`. Their
// shape goes after `first` of the other dimensions.
Tensor pick_elements(const Tensor& x, const Dims& dims,
                     const std::vector<Tensor>& indices, int64_t first) {
  Tensor flat = indices[0];
  for (size_t i = 1; i < dims.size(); ++i) {
    flat = flat * x.size(dims[i]) + indices[i];
  }
  const int64_t count = std::ssize(dims);
  Dims order;
  Shape shape;
  for (int64_t d = 0; d < x.dim(); ++d) {
    if (std::ranges::count(dims, d) == 0) {
      order.push_back(d);
      shape.push_back(x.size(d));
    }
  }
  for (int64_t i = 0; i < count; ++i) {
    order.insert(order.begin() + first + i, dims[i]);
  }
  for (int64_t i = 0; i < flat.dim(); ++i) {
    shape.insert(shape.begin() + first + i, flat.size(i));
  }
  return select_in_range(x.permute(order).flatten(first, first + count - 1),
                         first, flat.flatten())
      .reshape(shape);
}

}  // namespace

Tensor Subscript::checked(int64_t size, Device device) const {
  if (size == 0 && index.numel() > 0) {
    fail_as<IndexError>("index: ", index.shape(),
                        " picks from an empty dimension");
  }
  const Tensor given = index.to(DType::kInt64);
  check_range(array_of(given), {"index:", -size, size - 1});
  // Moving the original, which may be ready, spares a graph break.
  const Tensor moved =
      index.device() == device ? given : index.to(device).to(DType::kInt64);
  return where(moved < 0, moved + size, moved);
}

Tensor Subscript::positions(const Shape& strides, Device device) const {
  const std::vector<uint8_t> flags = index.to_vector<uint8_t>();
  const Layout layout = coalesce({index.shape(), strides});
  std::vector<int64_t> found;
  using_host_memory("the positions in a mask", [&] {
    found.reserve(flags.size() - std::ranges::count(flags, 0));
  });
  for (int64_t i = 0; i < std::ssize(flags); ++i) {
    if (flags[i] != 0) {
      int64_t& position = found.emplace_back(0);
      int64_t rest = i;
      for (size_t d = layout.shape.size(); d-- > 0; rest /= layout.shape[d]) {
        position += rest % layout.shape[d] * layout.strides[d];
      }
    }
  }
  return tensor(found, {std::ssize(found)}, {.device = device});
}

Selection::Selection(const char* op, const Tensor& x,
                     const std::vector<TensorIndex>& indices) {
  const Shape& from = array_of(x, op).shape();
  const int64_t left = dimensions_left(from, indices);
  std::vector<Range> ranges;
  Shape shape;
  int64_t dim = 0;  // Of x.
  const auto keep = [&](int64_t count) {
    for (; count > 0; --count) {
      shape.push_back(from[dim++]);
    }
  };
  for (const TensorIndex& index : indices) {
    if (const auto* number = std::get_if<int64_t>(&index)) {
      ranges.push_back(Range::of(from, dim++, *number));
    } else if (const auto* slice = std::get_if<Slice>(&index)) {
      const Range range = Range::of(from, dim, *slice);
      if (shape.push_back(range.length); range.length < from[dim++]) {
        ranges.push_back(range);
      }
    } else if (const auto* tensor = std::get_if<Tensor>(&index)) {
      Subscript& added =
          subscripts.emplace_back(std::ssize(shape), bytes_as_mask(*tensor));
      if (added.dims() == 0) {  // A 0-d mask covers a new axis.
        added.index = added.index.unsqueeze(0);
        shape.push_back(1);
        continue;
      }
      const auto* sizes = from.begin() + dim;
      if (added.is_mask() &&
          tensor->shape() != Shape(sizes, sizes + added.dims())) {
        fail_as<IndexError>("index: a mask of shape ", tensor->shape(),
                            " does not fit from dimension ", dim, " of shape ",
                            from);
      }
      keep(added.dims());
    } else if (std::holds_alternative<NewAxis>(index)) {
      shape.push_back(1);
    } else {
      keep(left);
    }
  }
  keep(std::ssize(from) - dim);
  view = (ranges.empty() ? x : sliced("slice", x, ranges)).reshape(shape);
}

int64_t Selection::leading_dims() const {
  std::optional<int64_t> leading;
  int64_t indexed = 0;
  for (const Subscript& subscript : subscripts) {
    const int64_t before = subscript.dim - indexed;
    if (!subscript.is_number()) {
      if (leading.value_or(before) != before) {
        return 0;
      }
      leading = before;
    }
    indexed += subscript.dims();
  }
  return leading.value_or(0);
}

}  // namespace internal

Tensor Tensor::index(const std::vector<TensorIndex>& indices) const {
  const internal::Selection selection("index", *this, indices);
  Tensor view = selection.view;
  Dims dims;
  std::vector<Tensor> picks;
  for (const internal::Subscript& subscript : selection.subscripts) {
    const int64_t dim = subscript.dim - (selection.view.dim() - view.dim());
    if (subscript.is_number()) {
      view = select_in_range(view, dim,
                             subscript.checked(view.size(dim), device()))
                 .squeeze(dim);
      continue;
    }
    dims.push_back(dim);
    view = view.flatten(dim, dim + subscript.dims() - 1);
    picks.push_back(
        subscript.is_mask()
            ? subscript.positions(row_major(subscript.index.shape()).strides,
                                  device())
            : subscript.checked(view.size(dim), device()));
  }
  Tensor result = picks.empty()
                      ? view
                      : internal::pick_elements(view, dims, picks,
                                                selection.leading_dims());
  internal::impl(result).picked = !selection.subscripts.empty();
  return result;
}

Tensor Tensor::operator[](int64_t index) const { return select(0, index); }
Tensor Tensor::operator[](const Tensor& indices) const {
  return index({indices});
}

}  // namespace tandem
