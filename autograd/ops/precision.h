// The earlier forms of autograd/precision.h, until nn/ has left them.
#pragma once

#include "autograd/precision.h"

namespace tandem::internal {

using tandem::is_half, tandem::widened;

inline Tensor rounded(const Tensor& result, DType dtype) {
  return rounded("softmax", result, dtype);
}

class WithoutAutocast {
 public:
  [[nodiscard]] WithoutAutocast() = default;

 private:
  AutocastGuard guard_{DType::kFloat32};
};

template <class Op, class... Operands>
Tensor autocast(Op op, const Operands&... operands) {
  return with_autocast("matmul", op, operands...);
}

}  // namespace tandem::internal
