// A GAN small enough for an emulator, with every kind of launch in its step.
#pragma once

#include "tandem.h"

namespace tandem::test {

class SmallGan {
 public:
  // The same weights and images on any device, in float64 or float32.
  SmallGan(Device device, DType dtype);

  // Updates both nets at a rate that changes each time, and returns the losses.
  Tensors step(const Tensor& real);

  Tensor images() const { return rand({4, 1, 8, 8}, options_); }
  Tensor weights() const;  // All of them, in one vector.

 private:
  TensorOptions options_;
  nn::Sequential generator_, discriminator_;
  optim::Adam g_optimizer_, d_optimizer_;
  int steps_ = 0;
};

}  // namespace tandem::test
