// cumsum and cumprod are cases of the recurrence y[i] = a[i] y[i - 1] + b[i].
// Its gradient is the same recurrence run backwards. That needs no division, so
// it is right at zeros, to any order.
#include "autograd/ops/scan.h"

#include "autograd/factories.h"
#include "autograd/ops.h"
#include "autograd/ops/closed_form.h"
#include "autograd/ops/indexing/gather.h"
#include "autograd/ops/precision.h"
#include "autograd/ops/primitives.h"
#include "autograd/ops/shape/views.h"
#include "autograd/tape/tensor_impl.h"

namespace tandem {
namespace internal {
namespace {

// `operands` are the terms and perhaps the factors, as [outer, size, inner].
Tensor scan(const char* name, TensorList operands, bool reversed) {
  for (Tensor& operand : operands) {
    operand = internal::in_row_major(operand);
  }
  const Tensor& terms = operands[0];
  // Both devices have a body, so only empty operands get to the composite.
  return run_routine(name, Op::kScan, operands,
                     {{terms.shape(), terms.dtype()}},
                     Attributes::of(ScanAttributes{reversed ? 1 : 0}),
                     [&] { return TensorList{terms + 0}; })[0];
}

bool is_reversed(const JointTerms& t) {
  return t.attributes.as<ScanAttributes>().reversed != 0;
}

// Unlike the general rule, its own saves nothing.
Tensor running_sum(const Tensor& terms, bool reversed) {
  const auto gradient = [](const JointTerms& t) {
    return TensorList{running_sum(t.g[0], !is_reversed(t))};
  };
  return with_closed_form(
      "cumsum", {terms}, {0, gradient},
      Attributes::of(ScanAttributes{reversed ? 1 : 0}),
      [&] { return TensorList{scan("cumsum", {terms}, reversed)}; })[0];
}

// Each element takes the value that a scan meets before it, or else zero.
Tensor previous(const Tensor& x, bool reversed) {
  const Tensor rest = x.narrow(1, reversed ? 1 : 0, x.size(1) - 1);
  const Tensor edge = x.new_zeros({x.size(0), 1, x.size(2)});
  return reversed ? cat({rest, edge}, 1) : cat({edge, rest}, 1);
}

// As [outer, dimension `dim`, inner], in the type of the result.
Tensor as_lines(const char* name, const Tensor& x, int64_t dim) {
  const size_t d = wrap_dim(name, dim, array_of(x, name).shape());
  return x.to(is_floating(x.dtype()) ? x.dtype() : DType::kInt64)
      .reshape(around(at_least_1d(name, x).shape(), d));
}

Tensor running_product(const char* name, const Tensor& lines) {
  const Tensor is_first =
      arange(lines.size(1), {.device = lines.device()}).unsqueeze(1) == 0;
  return scan(name, {where(is_first, lines, 0), lines}, /*reversed=*/false);
}

}  // namespace

TensorList scan_gradients(const JointTerms& t) {
  const bool reversed = is_reversed(t);
  const Tensor terms =
      scan("scan", {t.g[0], previous(t.inputs[1], !reversed)}, !reversed);
  return {terms,
          t.wanted[1] ? terms * previous(t.outputs[0], reversed) : Tensor()};
}

}  // namespace internal

Tensor Tensor::cumsum(int64_t dim) const {
  if (internal::is_half(*this)) {
    return internal::rounded(internal::widened(*this).cumsum(dim), dtype());
  }
  return internal::running_sum(internal::as_lines("cumsum", *this, dim),
                               /*reversed=*/false)
      .reshape(shape());
}

Tensor Tensor::cumprod(int64_t dim) const {
  if (internal::is_half(*this)) {
    return internal::rounded(internal::widened(*this).cumprod(dim), dtype());
  }
  return internal::running_product("cumprod",
                                   internal::as_lines("cumprod", *this, dim))
      .reshape(shape());
}

Tensor Tensor::prod(int64_t dim, bool keepdim) const {
  if (internal::is_half(*this)) {
    return internal::rounded(internal::widened(*this).prod(dim, keepdim),
                             dtype());
  }
  const Tensor lines = internal::as_lines("prod", *this, dim);
  if (lines.size(1) == 0) {
    return sum(dim, keepdim) + 1;
  }
  Shape kept = shape();
  if (!kept.empty()) {
    kept[internal::wrap_dim("prod", dim, kept)] = 1;
  }
  const Tensor last = internal::running_product("prod", lines)
                          .select(1, -1)
                          .clone()
                          .reshape(kept);
  return keepdim ? last : last.squeeze(dim);
}

Tensor Tensor::prod() const { return flatten().prod(0); }

}  // namespace tandem
