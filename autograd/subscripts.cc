// Python's x[...]: numbers and slices make a view, and then tensors pick from
// that view.
#include <vector>

#include "autograd/factories.h"
#include "autograd/ops.h"
#include "autograd/tensor_impl.h"
#include "autograd/tensor_index.h"
#include "tensor/fail.h"
#include "tensor/routines.h"

namespace tandem {
namespace {

using internal::array_of;
using internal::fail;

bool is_mask(const Tensor& index) {
  return array_of(index, "index").dtype() == DType::kBool;
}

bool has_tensors(const std::vector<TensorIndex>& indices) {
  return std::ranges::any_of(indices, [](const TensorIndex& index) {
    return std::holds_alternative<Tensor>(index);
  });
}

int64_t dimensions_taken(const TensorIndex& index) {
  if (const auto* tensor = std::get_if<Tensor>(&index)) {
    return is_mask(*tensor) ? tensor->dim() : 1;
  }
  return std::holds_alternative<int64_t>(index) ||
         std::holds_alternative<Slice>(index);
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
    fail("index: there may be one ellipsis, but there are ", ellipses);
  }
  if (taken > std::ssize(shape)) {
    fail("index: ", taken, " indices are too many for shape ", shape);
  }
  return std::ssize(shape) - taken;
}

// Where a mask is set. That decides a shape, so the host has to read it.
Tensor positions_of(const Tensor& mask) {
  const std::vector<uint8_t> flags = mask.to_vector<uint8_t>();
  std::vector<int64_t> positions;
  for (int64_t i = 0; i < std::ssize(flags); ++i) {
    if (flags[i] != 0) {
      positions.push_back(i);
    }
  }
  return tensor(positions, {std::ssize(positions)});
}

// Makes one dimension of those that the mask covers.
Tensor merge_under(const Tensor& mask, const Tensor& x, int64_t dim) {
  const Shape shape = x.shape();
  const Shape covered(shape.begin() + dim, shape.begin() + dim + mask.dim());
  if (mask.shape() != covered) {
    fail("index: a mask of shape ", mask.shape(),
         " does not fit from dimension ", dim, " of shape ", shape);
  }
  return covered.empty() ? x.unsqueeze(dim)
                         : x.flatten(dim, dim + mask.dim() - 1);
}

// `dims` ascend. If they are neighbours, the indices' shape takes their place,
// and otherwise it comes first.
Tensor pick(const Tensor& x, const Dims& dims,
            const std::vector<Tensor>& indices) {
  Tensor flat;
  for (size_t i = 0; i < dims.size(); ++i) {
    const DType dtype = indices[i].dtype();
    if (dtype != DType::kInt64 && dtype != DType::kInt32) {
      fail("index: a tensor must be int64, int32 or bool, not ", dtype);
    }
    const int64_t size = x.size(dims[i]);
    const Tensor given = indices[i].to(DType::kInt64);
    check_indices(array_of(given), {size, 0, "index:", -size});
    const Tensor moved = given.to(x.device());
    const Tensor wrapped = where(moved < 0, moved + size, moved);
    flat = i == 0 ? wrapped : flat * size + wrapped;
  }

  const int64_t count = std::ssize(dims);
  const int64_t first = dims.back() - dims[0] < count ? dims[0] : 0;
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
  return x.permute(order)
      .flatten(first, first + count - 1)
      .index_select(first, flat.flatten())
      .reshape(shape);
}

}  // namespace

Tensor Tensor::index(const std::vector<TensorIndex>& indices) const {
  const int64_t left =
      dimensions_left(array_of(*this, "index").shape(), indices);
  Tensor view = reshape(shape());
  Dims dims;
  std::vector<Tensor> picks;
  int64_t dim = 0;
  for (const TensorIndex& index : indices) {
    if (const auto* number = std::get_if<int64_t>(&index)) {
      view = view.select(dim, *number);
    } else if (const auto* range = std::get_if<Slice>(&index)) {
      view = view.slice(dim++, range->start, range->stop, range->step);
    } else if (const auto* tensor = std::get_if<Tensor>(&index)) {
      if (!is_mask(*tensor) && tensor->dim() == 0) {  // It acts as a number.
        view = pick(view, dim, {*tensor});
        continue;
      }
      view = is_mask(*tensor) ? merge_under(*tensor, view, dim) : view;
      picks.push_back(is_mask(*tensor) ? positions_of(*tensor) : *tensor);
      dims.push_back(dim++);
    } else if (std::holds_alternative<NewAxis>(index)) {
      view = view.unsqueeze(dim++);
    } else {
      dim += left;
    }
  }
  Tensor result = picks.empty() ? view : pick(view, dims, picks);
  internal::impl(result).picked = has_tensors(indices);
  return result;
}

Tensor Tensor::index_put_(const std::vector<TensorIndex>& indices,
                          const TensorOrScalar& value) const {
  const Tensor values = value.is_tensor()
                            ? value.tensor().to(device())
                            : full({}, value.scalar(), {dtype(), device()});
  if (!has_tensors(indices)) {
    index(indices).copy_(values);
    return *this;
  }
  // For each element, the value that lands on it, if any.
  const Tensor places =
      arange(numel(), {.device = device()}).reshape(shape()).index(indices);
  const std::vector<int64_t> targets = places.to_vector<int64_t>();
  std::vector<int64_t> sources(numel(), -1);
  for (int64_t i = 0; i < std::ssize(targets); ++i) {
    sources[targets[i]] = i;
  }
  const Tensor flat = values.to(dtype()).expand(places.shape()).flatten();
  const Tensor source = tensor(sources, shape(), {.device = device()});
  return targets.empty() ? *this
                         : copy_(where(source < 0, *this, flat[source]));
}

Tensor Tensor::operator[](int64_t index) const { return select(0, index); }
Tensor Tensor::operator[](const Tensor& indices) const {
  return index({indices});
}

}  // namespace tandem
