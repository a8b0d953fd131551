// Learning rates that change as training goes on.
//
//   optim::StepLR schedule(optimizer, 30);
//   ...
//   optimizer.step();
//   schedule.step();
//
// A schedule multiplies the rate that each group had when the schedule was
// made. It borrows the optimizer, which should have one schedule at most.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "nn/optim/optimizer.h"

namespace tandem::optim {

// The factor is any function of the number of calls of step() so far.
class LambdaLR {
 public:
  LambdaLR(Optimizer& optimizer, std::function<double(int64_t)> factor);

  void step() { go_to(steps_ + 1, base_rates_); }
  int64_t steps() const { return steps_; }

  StateDict state_dict() const;  // "last_epoch" and "base_lrs".
  void load_state_dict(const StateDict& state);

 private:
  void go_to(int64_t steps, std::vector<double> base_rates);

  Optimizer* optimizer_;
  std::function<double(int64_t)> factor_;
  std::vector<double> base_rates_;
  int64_t steps_ = 0;
};

struct StepLROptions {
  double gamma = 0.1;
};

// Multiplies by gamma once every `step_size` steps.
class StepLR : public LambdaLR {
 public:
  StepLR(Optimizer& optimizer, int64_t step_size, StepLROptions options = {});
};

struct LinearLROptions {
  double start_factor = 1.0 / 3;
  double end_factor = 1;
  int64_t total_iters = 5;
};

class LinearLR : public LambdaLR {
 public:
  explicit LinearLR(Optimizer& optimizer, const LinearLROptions& options = {});
};

struct WarmupCosineLROptions {
  double end_factor = 0;
};

// Rises in equal steps to the full rate, which the last of the `warmup` steps
// uses. It then falls along half a cosine until step `total`, and stays there.
class WarmupCosineLR : public LambdaLR {
 public:
  WarmupCosineLR(Optimizer& optimizer, int64_t warmup, int64_t total,
                 WarmupCosineLROptions options = {});
};

}  // namespace tandem::optim
