// How composites treat the half types, and autocast. Each function passes an
// undefined tensor through.
//
// A composite of many ops would round after each, so it begins with
//
//   if (is_half(x)) return same_op(widened(x)).to(x.dtype());
//
// or, if it is on autocast's float32 list, ends that line with `rounded`.
#pragma once

#include <tuple>

#include "autograd/autocast.h"
#include "autograd/tensor.h"

namespace tandem::internal {

bool is_half(const Tensor& x);

// As float32, if it is of a half type.
Tensor widened(const Tensor& x);

// The float32 `result` as a `dtype`, unless autocast is on.
Tensor rounded(const Tensor& result, DType dtype);

// The operand of a single op on the float32 list: widened, if autocast is on.
Tensor raised(const Tensor& x);

// An operand of a matmul, a convolution or attention: in autocast's type, if
// that is on and `x` is floating-point but not float64.
Tensor lowered(const Tensor& x);

// Turns autocast off for a scope.
class WithoutAutocast {
 public:
  [[nodiscard]] WithoutAutocast() = default;

 private:
  AutocastGuard guard_{DType::kFloat32};
};

// Calls op(lowered operands), with autocast off.
template <class Op, class... Operands>
Tensor autocast(Op op, const Operands&... operands) {
  const std::tuple ready{lowered(operands)...};
  const WithoutAutocast off;
  return std::apply(op, ready);
}

}  // namespace tandem::internal
