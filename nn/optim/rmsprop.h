// RMSprop, as torch.optim.RMSprop.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "nn/optim/optimizer.h"

namespace tandem::optim {

struct RMSpropOptions {
  double lr = 1e-2;
  double alpha = 0.99;
  double eps = 1e-8;
  double weight_decay = 0;
  double momentum = 0;
  bool centered = false;
  bool maximize = false;
};

void rmsprop(std::span<const Tensor> params, std::span<const Tensor> grads,
             std::span<Tensor> square_avgs, std::span<Tensor> grad_avgs,
             std::span<Tensor> momentum_buffer_list,
             std::span<int64_t> state_steps,
             const RMSpropOptions& options = {});

class RMSprop : public Optimizer {
 public:
  explicit RMSprop(Parameters parameters, const RMSpropOptions& options = {});
};

}  // namespace tandem::optim
