// flip, repeat, roll and unfold: rearrangements that no view can express.
#include <numeric>
#include <utility>
#include <vector>

#include "autograd/ops/common.h"
#include "autograd/ops/shape/views.h"
#include "tensor/core/mirror.h"
#include "tensor/core/out_of_memory.h"

namespace tandem {

Tensor Tensor::flip(const Dims& dims) const {
  const Shape& shape = array_of(*this, "flip").shape();
  Tensor x = *this;
  unsigned seen = 0;
  for (const int64_t dim : dims) {
    const size_t d = wrap_dim("flip", dim, shape);
    if ((std::exchange(seen, seen | 1U << d) >> d & 1) != 0) {
      fail("flip: dimensions ", dims, " name one of shape ", shape, " twice");
    }
    if (!shape.empty()) {
      const Tensor order =
          shape[d] - 1 - arange(shape[d], {.device = device()});
      x = select_in_range(x, d, order);
    }
  }
  return x.is_same(*this) ? clone() : x;
}

Tensor Tensor::repeat(const Shape& counts) const {
  const Shape& shape = array_of(*this, "repeat").shape();
  if (counts.size() < shape.size()) {
    fail("repeat: ", counts, " has fewer counts than shape ", shape,
         " has dimensions");
  }
  check_shape("repeat", counts);
  Tensor x = *this;
  while (x.dim() < std::ssize(counts)) {
    x = x.unsqueeze(0);
  }
  for (int64_t d = 0; d < x.dim(); ++d) {
    Shape copies = x.shape();
    copies.insert(copies.begin() + d, counts[d]);
    x = x.unsqueeze(d).expand(copies).flatten(d, d + 1);
  }
  return x.clone();
}

Tensor Tensor::repeat_interleave(const TensorOrScalar& repeats,
                                 std::optional<int64_t> dim) const {
  constexpr const char* kName = "repeat_interleave";
  check_defined(kName, *this);
  const Tensor x = dim ? *this : flatten();
  const int64_t d = internal::existing_dim(kName, dim.value_or(0), x.shape());
  if (!repeats.is_tensor()) {
    const Scalar count = repeats.scalar();
    if (is_floating(count.dtype()) || count.to<int64_t>() < 0) {
      fail(kName, ": repeats must be an integer and not negative, but is ",
           count.to<double>());
    }
    Shape copies = x.shape();
    copies.insert(copies.begin() + d + 1, count.to<int64_t>());
    return x.unsqueeze(d + 1).expand(copies).clone().flatten(d, d + 1);
  }
  const Tensor counts = checked_indices(
      "repeat_interleave: repeats", repeats.tensor(), int64_t{INT32_MAX} + 1);
  if (!broadcasts_to(counts.shape(), {x.size(d)})) {
    fail(kName, ": repeats ", counts.shape(), " do not fit dimension ", d,
         " of shape ", x.shape());
  }
  const std::vector<int64_t> each =
      counts.expand({x.size(d)}).to_vector<int64_t>();
  const int64_t total = std::reduce(each.begin(), each.end());
  internal::check_fits(total, DType::kInt64, Device::cpu());
  std::vector<int64_t> order;
  internal::using_host_memory(kName, [&] { order.reserve(total); });
  for (int64_t i = 0; i < std::ssize(each); ++i) {
    order.insert(order.end(), each[i], i);
  }
  return select_in_range(x, d, tensor(order, {total}, {.device = device()}));
}

Tensor Tensor::roll(const Dims& shifts, const Dims& dims) const {
  const Shape& shape = array_of(*this, "roll").shape();
  if (dims.empty() && shifts.size() == 1) {
    return flatten().roll(shifts, 0).reshape(shape);
  }
  if (shifts.empty() || shifts.size() != dims.size()) {
    fail("roll: needs a shift for each dimension, but got ", shifts, " and ",
         dims);
  }
  Tensor x = *this;
  for (size_t i = 0; i < dims.size(); ++i) {
    const int64_t size = shape[internal::existing_dim("roll", dims[i], shape)];
    const int64_t wrapped = size > 0 ? (shifts[i] % size + size) % size : 0;
    const Tensors parts = x.split({size - wrapped, wrapped}, dims[i]);
    x = cat({parts[1], parts[0]}, dims[i]);
  }
  return x;
}

Tensor Tensor::unfold(int64_t dim, int64_t size, int64_t step) const {
  const Shape& shape = array_of(*this, "unfold").shape();
  const int64_t d = internal::existing_dim("unfold", dim, shape);
  if (size < 0 || size > shape[d] || step < 1) {
    fail("unfold: windows of ", size, " in steps of ", step,
         " do not fit dimension ", dim, " of shape ", shape);
  }
  const int64_t count = (shape[d] - size) / step + 1;
  if (step >= size || count == 1) {
    return internal::windows_view(*this, d, count, size, step);
  }
  const TensorOptions there{.device = device()};
  const Tensor places =
      arange(count, there).unsqueeze(1) * step + arange(size, there);
  Dims order;
  for (int64_t i = 0; i < std::ssize(shape); ++i) {
    order.push_back(i <= d ? i : i + 1);
  }
  order.push_back(d + 1);
  Tensor windows = select_in_range(*this, d, places)
                       .unflatten(d, {count, size})
                       .permute(order);
  tie_snapshot(array_of(windows), array_of(*this));
  return windows;
}

}  // namespace tandem
