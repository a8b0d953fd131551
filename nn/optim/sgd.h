// Stochastic gradient descent, as torch.optim.SGD.
#pragma once

#include <span>
#include <vector>

#include "nn/optim/optimizer.h"

namespace tandem::optim {

struct SGDOptions {
  double lr = 1e-3;
  double momentum = 0;
  double weight_decay = 0;
  bool nesterov = false;
  double dampening =
      0;  // The share of a gradient that the velocity leaves out.
  bool maximize = false;
};

void sgd(std::span<const Tensor> params, std::span<const Tensor> grads,
         std::span<Tensor> momentum_buffer_list,
         const SGDOptions& options = {});

class SGD : public Optimizer {
 public:
  explicit SGD(Parameters parameters, const SGDOptions& options = {});
};

}  // namespace tandem::optim
