// Adagrad (Duchi et al., 2011) and Adadelta (Zeiler, 2012), as in torch.optim.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "nn/optim/optimizer.h"

namespace tandem::optim {

struct AdagradOptions {
  double lr = 1e-2;
  double lr_decay = 0;
  double weight_decay = 0;
  double initial_accumulator_value = 0;
  double eps = 1e-10;
  bool maximize = false;
};

void adagrad(std::span<const Tensor> params, std::span<const Tensor> grads,
             std::span<Tensor> state_sums, std::span<int64_t> state_steps,
             const AdagradOptions& options = {});

class Adagrad : public Optimizer {
 public:
  explicit Adagrad(Parameters parameters, const AdagradOptions& options = {});
};

struct AdadeltaOptions {
  double lr = 1;
  double rho = 0.9;
  double eps = 1e-6;
  double weight_decay = 0;
  bool maximize = false;
};

void adadelta(std::span<const Tensor> params, std::span<const Tensor> grads,
              std::span<Tensor> square_avgs, std::span<Tensor> acc_deltas,
              std::span<int64_t> state_steps,
              const AdadeltaOptions& options = {});

class Adadelta : public Optimizer {
 public:
  explicit Adadelta(Parameters parameters, const AdadeltaOptions& options = {});
};

}  // namespace tandem::optim
