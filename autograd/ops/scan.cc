// cumsum and cumprod are cases of the recurrence y[i] = a[i] y[i - 1] + b[i].
// Its gradient is the same recurrence run backwards. That needs no division, so
// it is right at zeros, to any order.
#include "autograd/ops/common.h"
#include "autograd/ops/indexing/gather.h"
#include "autograd/ops/shape/views.h"

namespace tandem {
namespace internal {
namespace {

// Each element takes the value that a scan meets `distance` before it, or else
// `border`.
Tensor previous(const Tensor& x, bool reversed, int64_t distance = 1,
                Scalar border = 0) {
  const Tensor rest =
      x.narrow(1, reversed ? distance : 0, x.size(1) - distance);
  const Tensor edge = x.new_full({x.size(0), distance, x.size(2)}, border);
  return reversed ? cat({rest, edge}, 1) : cat({edge, rest}, 1);
}

// The composite is Hillis and Steele's scan: each round joins every stretch of
// the recurrence to the one before it, which doubles their length.
TensorList scan_by_doubling(const TensorList& operands, bool reversed) {
  Tensor terms = operands[0].clone();
  Tensor factors = operands.size() > 1 ? operands[1] : ones_like(terms);
  for (int64_t length = 1; length < terms.size(1); length *= 2) {
    terms = terms + factors * previous(terms, reversed, length);
    factors = factors * previous(factors, reversed, length, 1);
  }
  return {terms};
}

// `operands` are the terms and perhaps the factors, as [outer, size, inner].
Tensor scan(const char* name, TensorList operands, bool reversed) {
  for (Tensor& operand : operands) {
    operand = internal::in_row_major(operand);
  }
  const Tensor& terms = operands[0];
  return run_routine(name, Op::kScan, operands,
                     {{terms.shape(), terms.dtype()}},
                     Attributes::of(ScanAttributes{reversed ? 1 : 0}),
                     [&] { return scan_by_doubling(operands, reversed); })[0];
}

// Unlike the rule of kScan, this one saves nothing.
Tensor running_sum(const Tensor& terms, bool reversed) {
  return custom_function(
      "cumsum", {terms},
      [&](FunctionContext& context) {
        context.save_constants({reversed ? 1 : 0});
        return scan("cumsum", {terms}, reversed);
      },
      [](const FunctionContext& context) -> TensorList {
        return {running_sum(context.grad(), context.constant(0) == 0)};
      },
      {.pure = true});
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

TensorList scan_gradients(const FunctionContext& context) {
  const bool reversed = attributes_of<ScanAttributes>(context).reversed != 0;
  const Tensor factors = context.saved(0), result = context.saved(1);
  const Tensor terms =
      scan("scan", {context.grad(), previous(factors, !reversed)}, !reversed);
  return {terms, context.needs_input_grad(1)
                     ? terms * previous(result, reversed)
                     : Tensor()};
}

}  // namespace internal

using internal::as_lines;
using internal::running_product;

Tensor Tensor::cumsum(int64_t dim) const {
  return in_float32("cumsum", *this, [&](const Tensor& x) {
    return internal::running_sum(as_lines("cumsum", x, dim), /*reversed=*/false)
        .reshape(shape());
  });
}

Tensor Tensor::cumprod(int64_t dim) const {
  return in_float32("cumprod", *this, [&](const Tensor& x) {
    return running_product("cumprod", as_lines("cumprod", x, dim))
        .reshape(shape());
  });
}

Tensor Tensor::prod(int64_t dim, bool keepdim) const {
  return in_float32("prod", *this, [&](const Tensor& x) {
    const Tensor lines = as_lines("prod", x, dim);
    if (lines.size(1) == 0) {
      return x.sum(dim, keepdim) + 1;
    }
    Shape kept = shape();
    if (!kept.empty()) {
      kept[wrap_dim("prod", dim, kept)] = 1;
    }
    const Tensor last =
        running_product("prod", lines).select(1, -1).clone().reshape(kept);
    return keepdim ? last : last.squeeze(dim);
  });
}

Tensor Tensor::prod() const { return flatten().prod(0); }

}  // namespace tandem
