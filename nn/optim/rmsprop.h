// RMSprop, as torch.optim.RMSprop.
#pragma once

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
};

class RMSprop : public Optimizer {
 public:
  explicit RMSprop(std::vector<Tensor> parameters,
                   const RMSpropOptions& options = {});

 private:
  void update(const Update& update) const override;
};

}  // namespace tandem::optim
