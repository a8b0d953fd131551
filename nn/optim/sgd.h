// Stochastic gradient descent, as torch.optim.SGD.
#pragma once

#include <vector>

#include "nn/optim/optimizer.h"

namespace tandem::optim {

struct SGDOptions {
  double lr = 1e-3;
  double momentum = 0;
  double weight_decay = 0;
};

class SGD : public Optimizer {
 public:
  explicit SGD(std::vector<Tensor> parameters, const SGDOptions& options = {});

 private:
  void update(size_t index, const Tensor& parameter,
              const Tensor& gradient) override;

  SGDOptions options_;
  std::vector<Tensor> velocities_;
};

}  // namespace tandem::optim
