// Adamax (Kingma and Ba, 2015), NAdam (Dozat, 2016) and RAdam (Liu et al.,
// 2020), as in torch.optim.
#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "nn/optim/optimizer.h"

namespace tandem::optim {

struct AdamaxOptions {
  double lr = 2e-3;
  std::pair<double, double> betas{0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 0;
  bool maximize = false;
};

// Adam with a decaying maximum in place of the root mean square.
void adamax(std::span<const Tensor> params, std::span<const Tensor> grads,
            std::span<Tensor> exp_avgs, std::span<Tensor> exp_infs,
            std::span<int64_t> state_steps, const AdamaxOptions& options = {});

class Adamax : public Optimizer {
 public:
  explicit Adamax(Parameters parameters, const AdamaxOptions& options = {});
};

struct NAdamOptions {
  double lr = 2e-3;
  std::pair<double, double> betas{0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 0;
  double momentum_decay = 4e-3;
  bool decoupled_weight_decay = false;
  bool maximize = false;
};

// Adam with Nesterov's momentum. Each of `mu_products` is 0-d.
void nadam(std::span<const Tensor> params, std::span<const Tensor> grads,
           std::span<Tensor> exp_avgs, std::span<Tensor> exp_avg_sqs,
           std::span<Tensor> mu_products, std::span<int64_t> state_steps,
           const NAdamOptions& options = {});

class NAdam : public Optimizer {
 public:
  explicit NAdam(Parameters parameters, const NAdamOptions& options = {});
};

struct RAdamOptions {
  double lr = 1e-3;
  std::pair<double, double> betas{0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 0;
  bool decoupled_weight_decay = false;
  bool maximize = false;
};

// Adam that trusts the mean square only as far as it has seen gradients.
void radam(std::span<const Tensor> params, std::span<const Tensor> grads,
           std::span<Tensor> exp_avgs, std::span<Tensor> exp_avg_sqs,
           std::span<int64_t> state_steps, const RAdamOptions& options = {});

class RAdam : public Optimizer {
 public:
  explicit RAdam(Parameters parameters, const RAdamOptions& options = {});
};

}  // namespace tandem::optim
