// Ops that keep some elements and replace the others.
#include <cmath>
#include <vector>

#include "autograd/ops/common.h"
#include "autograd/ops/in_place.h"
#include "autograd/ops/indexing/subscripts.h"

namespace tandem {
namespace {

using internal::held_by;

// How far each element of x's matrices lies above their diagonal.
Tensor heights(const char* op, const Tensor& x) {
  if (array_of(x, op).rank() < 2) {
    fail(op, ": needs at least two dimensions, but the shape is ", x.shape());
  }
  const TensorOptions there{.device = x.device()};
  return arange(x.size(-1), there) - arange(x.size(-2), there).unsqueeze(1);
}

Tensor checked_mask(const char* op, const Tensor& mask) {
  if (array_of(mask, op).dtype() != DType::kBool) {
    fail(op, ": needs a bool tensor, not ", mask.dtype());
  }
  return mask;
}

}  // namespace

Tensor Tensor::clamp(std::optional<Scalar> min,
                     std::optional<Scalar> max) const {
  check_defined("clamp", *this);
  if (!min && !max) {
    fail("clamp: needs a minimum, a maximum or both");
  }
  for (const std::optional<Scalar>& bound : {min, max}) {
    if (bound && !is_floating(bound->dtype())) {
      held_by("clamp", dtype(), *bound);
    }
  }
  const Tensor x = detach();
  const Tensor floored = min ? maximum(x, *min) : x;
  Tensor clamped = max ? minimum(floored, *max) : floored;
  if (clamped.dtype() == DType::kBool) {
    fail("clamp: not defined for bool tensors; convert with to() first");
  }
  if (!is_grad_enabled() || !requires_grad()) {
    return clamped;
  }
  // Only what is strictly inside gets a gradient, and so a NaN gets none.
  const Tensor inside = !max   ? x > *min
                        : !min ? x < *max
                               : (x > *min) & (x < *max);
  return where(inside, *this, clamped);
}

Tensor Tensor::clamp_(std::optional<Scalar> min,
                      std::optional<Scalar> max) const {
  const Tensor clamped = clamp(min, max);
  if (clamped.dtype() != dtype()) {
    fail("clamp_: cannot write a ", clamped.dtype(), " result to a tensor of ",
         dtype());
  }
  return copy_(clamped);
}

Tensor Tensor::masked_fill(const Tensor& mask, Scalar value) const {
  const DType dtype = array_of(*this, "masked_fill").dtype();
  return where(
      checked_mask("masked_fill", mask),
      full({}, held_by("masked_fill", dtype, value), {dtype, device()}), *this);
}

Tensor Tensor::masked_fill_(const Tensor& mask, Scalar value) const {
  constexpr const char* kName = "masked_fill_";
  const DType dtype = array_of(*this, kName).dtype();
  internal::write_where(
      kName, *this,
      internal::bring_to(device(), checked_mask(kName, mask)).tensor(),
      full({}, held_by(kName, dtype, value), {dtype, device()}));
  return *this;
}

Tensor Tensor::nan_to_num(const NanToNumOptions& options) const {
  if (!is_floating(array_of(*this, "nan_to_num").dtype())) {
    return clone();
  }
  const double largest = internal::traits(dtype()).largest;
  return where(isnan(), options.nan,
               where(*this == INFINITY, options.posinf.value_or(largest),
                     where(*this == -INFINITY,
                           options.neginf.value_or(-largest), *this)));
}

Tensor Tensor::masked_select(const Tensor& mask) const {
  const Shape shape = broadcast_shapes(
      "masked_select", array_of(*this, "masked_select").shape(),
      checked_mask("masked_select", mask).shape());
  return expand(shape).flatten()[mask.expand(shape).flatten()];
}

Tensor Tensor::nonzero() const {
  const Layout dense = row_major(array_of(*this, "nonzero").shape());
  const Tensor places =
      internal::Subscript{0, (*this != 0).flatten()}.positions({1}, device());
  const auto row = [&](const Shape& numbers) {
    return tensor(std::vector(numbers.begin(), numbers.end()), {dim()},
                  {.device = device()})
        .clamp(1);
  };
  return internal::pointwise(
      Op::kRemainder,
      {internal::pointwise(Op::kFloorDivide,
                           {places.unsqueeze(1), row(dense.strides)}),
       row(dense.shape)});
}

Tensor Tensor::tril(int64_t diagonal) const {
  return masked_fill(heights("tril", *this) > diagonal, 0);
}

Tensor Tensor::triu(int64_t diagonal) const {
  return masked_fill(heights("triu", *this) < diagonal, 0);
}

Tensor Tensor::logical_not() const { return *this == 0; }

Tensor operator~(const Tensor& x) {
  const DType dtype = array_of(x, "operator~").dtype();
  if (is_floating(dtype)) {
    fail("operator~: needs a bool or integer tensor, not ", dtype);
  }
  return dtype == DType::kBool ? x.logical_not() : -1 - x;
}

Tensor operator&(const Tensor& a, const Tensor& b) {
  return checked_mask("operator&", a) * checked_mask("operator&", b);
}

Tensor operator|(const Tensor& a, const Tensor& b) {
  return checked_mask("operator|", a) + checked_mask("operator|", b);
}

}  // namespace tandem
