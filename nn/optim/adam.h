// Adam (Kingma and Ba, 2015), as torch.optim.Adam.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "nn/optim/optimizer.h"

namespace tandem::optim {

struct AdamOptions {
  double lr = 1e-3;
  std::pair<double, double> betas{0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 0;
};

class Adam : public Optimizer {
 public:
  explicit Adam(std::vector<Tensor> parameters,
                const AdamOptions& options = {});

 private:
  struct State {
    int64_t steps = 0;
    Tensor mean, mean_square;
  };

  void update(size_t index, const Tensor& parameter,
              const Tensor& gradient) override;

  AdamOptions options_;
  std::vector<State> states_;
};

}  // namespace tandem::optim
