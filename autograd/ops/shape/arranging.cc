#include "autograd/arranging.h"

#include <algorithm>
#include <memory>

#include "autograd/ops/common.h"
#include "autograd/ops/indexing/gather.h"
#include "autograd/ops/shape/views.h"

namespace tandem {
namespace {

Tensors each_of(Tensors tensors, Tensor (*change)(const Tensor&)) {
  std::ranges::transform(tensors, tensors.begin(), change);
  return tensors;
}

}  // namespace

Tensor movedim(const Tensor& x, const Dims& source, const Dims& destination) {
  const Shape shape = shape_of("movedim", x);
  if (source.size() != destination.size()) {
    fail("movedim: ", source, " and ", destination, " differ in length");
  }
  Dims order = Shape::filled(std::max<size_t>(shape.size(), 1), -1);
  const auto is_placed = [&](int64_t d) {
    return std::ranges::find(order, d) != order.end();
  };
  for (size_t i = 0; i < source.size(); ++i) {
    const int64_t from = wrap_dim("movedim", source[i], shape);
    int64_t& to = order[wrap_dim("movedim", destination[i], shape)];
    if (to >= 0 || is_placed(from)) {
      fail("movedim: ", source, " or ", destination,
           " names a dimension of shape ", shape, " twice");
    }
    to = from;
  }
  for (int64_t d = 0; d < x.dim(); ++d) {
    if (!is_placed(d)) {
      *std::ranges::find(order, -1) = d;
    }
  }
  return x.permute(shape.empty() ? Dims() : order);
}

Tensor squeeze_dims(const Tensor& x, const Dims& dims) {
  const Shape from = shape_of("squeeze", x);
  std::array<bool, Shape::kMaxRank> named{};
  for (const int64_t dim : dims) {
    if (std::exchange(named[wrap_dim("squeeze", dim, from)], true)) {
      fail("squeeze: ", dims, " names a dimension twice");
    }
  }
  Shape shape;
  for (size_t d = 0; d < from.size(); ++d) {
    if (!named[d] || from[d] != 1) {
      shape.push_back(from[d]);
    }
  }
  return x.view(shape);
}

Tensor tile(const Tensor& x, const Shape& counts) {
  Shape all = counts;
  while (all.size() < shape_of("tile", x).size()) {
    all.insert(all.begin(), 1);
  }
  return x.repeat(all);
}

Tensor rot90(const Tensor& x, int64_t k, const Dims& dims) {
  const Shape shape = shape_of("rot90", x);
  if (dims.size() != 2 ||
      wrap_dim("rot90", dims[0], shape) == wrap_dim("rot90", dims[1], shape)) {
    fail("rot90: needs two different dimensions of shape ", shape, ", not ",
         dims);
  }
  const int64_t turns = k & 3;
  return turns == 0 ? x.clone()
         : turns == 2
             ? x.flip(dims)
             : x.flip(dims[turns == 1 ? 1 : 0]).transpose(dims[0], dims[1]);
}

Tensor atleast_1d(const Tensor& x) {
  return internal::at_least_1d("atleast_1d", x);
}

Tensor atleast_2d(const Tensor& x) {
  return x.dim() < 2 ? atleast_1d(x).unsqueeze(0) : x;
}

Tensor atleast_3d(const Tensor& x) {
  return x.dim() < 3 ? atleast_2d(x).unsqueeze(2) : x;
}

Tensor hstack(const Tensors& tensors) {
  return cat(each_of(tensors, atleast_1d),
             !tensors.empty() && tensors[0].dim() > 1 ? 1 : 0);
}

Tensor vstack(const Tensors& tensors) {
  return cat(each_of(tensors, atleast_2d), 0);
}

Tensor dstack(const Tensors& tensors) {
  return cat(each_of(tensors, atleast_3d), 2);
}

Tensor column_stack(const Tensors& tensors) {
  return hstack(each_of(tensors, [](const Tensor& x) {
    return x.dim() < 2 ? x.reshape({x.numel(), 1}) : x;
  }));
}

Tensors tensor_split(const Tensor& x, int64_t sections, int64_t dim) {
  // Each section is a tensor, so far more would exhaust the memory.
  constexpr int64_t kMostSections = 1 << 24;
  if (sections < 1 || sections > kMostSections) {
    fail("tensor_split: sections must be 1 to ", kMostSections, ", not ",
         sections);
  }
  const int64_t size =
      x.size(internal::existing_dim("tensor_split", dim, x.shape()));
  std::vector<int64_t> sizes(sections, size / sections);
  std::fill_n(sizes.begin(), size % sections, size / sections + 1);
  return x.split(sizes, dim);
}

Tensors tensor_split(const Tensor& x, const std::vector<int64_t>& indices,
                     int64_t dim) {
  internal::existing_dim("tensor_split", dim, x.shape());
  Tensors pieces;
  int64_t start = 0;
  for (const int64_t stop : indices) {
    pieces.push_back(x.slice(dim, start, stop));
    start = stop;
  }
  pieces.push_back(x.slice(dim, start));
  return pieces;
}

Tensors broadcast_tensors(const Tensors& tensors) {
  constexpr const char* kOp = "broadcast_tensors";
  Shape shape;
  for (const Tensor& x : tensors) {
    shape = broadcast_shapes(kOp, shape, shape_of(kOp, x));
  }
  Tensors expanded;
  for (const Tensor& x : tensors) {
    expanded.push_back(x.shape() == shape ? x : x.expand(shape));
  }
  return expanded;
}

Tensor view_as_dtype(const Tensor& x, DType dtype) {
  Shape shape = shape_of("view", x);
  if (dtype == x.dtype()) {
    return x.detach();
  }
  const int64_t size = internal::size_of(dtype);
  const int64_t last_bytes =
      (shape.empty() ? 1 : shape.back()) * internal::size_of(x.dtype());
  if (shape.empty() ? last_bytes != size : last_bytes % size != 0) {
    fail("view: the rows of ", x.dtype(), " ", shape,
         " are not a whole number of ", dtype, " elements");
  }
  // Kernels count on bools being 0 or 1.
  if (dtype == DType::kBool || x.dtype() == DType::kBool ||
      !x.device().is_cpu() || !x.contiguous().is_same(x)) {
    fail(
        "view: only a contiguous tensor on the CPU can be seen as another "
        "type, and neither type may be bool");
  }
  if (!shape.empty()) {
    shape.back() = last_bytes / size;
  }
  return internal::from_memory(internal::share_memory(x, "view(dtype)"), dtype,
                               shape, std::make_shared<Array>(array_of(x)));
}

}  // namespace tandem
