// Adam (Kingma and Ba, 2015) and AdamW (Loshchilov and Hutter, 2019), as in
// torch.optim.
#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "nn/optim/optimizer.h"

namespace tandem::optim {

struct AdamOptions {
  double lr = 1e-3;
  std::pair<double, double> betas{0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 0;
  bool amsgrad = false;  // Divides by the largest mean square so far.
  bool decoupled_weight_decay = false;  // As AdamW has it.
  bool maximize = false;
};

void adam(std::span<const Tensor> params, std::span<const Tensor> grads,
          std::span<Tensor> exp_avgs, std::span<Tensor> exp_avg_sqs,
          std::span<Tensor> max_exp_avg_sqs, std::span<int64_t> state_steps,
          const AdamOptions& options = {});

class Adam : public Optimizer {
 public:
  explicit Adam(Parameters parameters, const AdamOptions& options = {})
      : Adam(std::move(parameters), options, /*is_adamw=*/false) {}

 protected:
  Adam(Parameters parameters, const AdamOptions& options, bool is_adamw);
};

struct AdamWOptions {
  double lr = 1e-3;
  std::pair<double, double> betas{0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 0.01;
  bool amsgrad = false;
  bool maximize = false;
};

// Its decay shrinks the parameter itself, and stays out of the averages.
void adamw(std::span<const Tensor> params, std::span<const Tensor> grads,
           std::span<Tensor> exp_avgs, std::span<Tensor> exp_avg_sqs,
           std::span<Tensor> max_exp_avg_sqs, std::span<int64_t> state_steps,
           const AdamWOptions& options = {});

class AdamW : public Adam {
 public:
  explicit AdamW(Parameters parameters, const AdamWOptions& options = {});
};

}  // namespace tandem::optim
