// Mixed precision, like torch.autocast:
//
//   const AutocastGuard autocast(DType::kBFloat16);
//   const Tensor loss = nn::cross_entropy(model(x), labels);
//
// Matmuls, convolutions and attention then round their operands to the half
// type. Ops that need the precision, such as softmax, sums and losses, give
// float32. Weights, their gradients and an optimizer's state stay float32.
#pragma once

#include "tensor/dtype.h"

namespace tandem {

// For a scope, on this thread and every device. Backward passes and optimizers
// ignore it, so a whole step may be inside.
class AutocastGuard {
 public:
  // `dtype` is kBFloat16 or kFloat16. kFloat32 turns autocast off.
  [[nodiscard]] explicit AutocastGuard(DType dtype, bool enabled = true);
  AutocastGuard(const AutocastGuard&) = delete;
  AutocastGuard& operator=(const AutocastGuard&) = delete;
  ~AutocastGuard();

 private:
  DType previous_;
};

bool is_autocast_enabled();
DType get_autocast_dtype();  // kFloat32 while it is off.

}  // namespace tandem
