// Learning rates that change as training goes on.
//
//   optim::StepLR schedule(optimizer, 30);
//   ...
//   optimizer.step();
//   schedule.step();
//
// A schedule borrows its optimizer, which may have several. As in PyTorch,
// StepLR and LinearLR multiply whatever rate a group has, so they chain, follow
// set_lr(), and reach groups that are added later. The others set the rate to a
// multiple of the one that the group had before its first schedule, or that a
// set_lr() gave it before they were made.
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

  void step();
  int64_t steps() const { return steps_; }

  // "last_epoch" and "base_lrs", and the optimizer's rates as "lrs" unless they
  // follow from those two. Loading sets the optimizer's rates.
  StateDict state_dict() const;
  void load_state_dict(const StateDict& state);

 protected:
  // For a schedule that chains: `ratio` is what each step multiplies a rate by.
  LambdaLR(Optimizer& optimizer, std::function<double(int64_t)> factor,
           std::function<double(int64_t)> ratio);

 private:
  void go_to(int64_t steps);
  void set_rates(const std::vector<double>& rates);
  void remember_initial_rates();

  Optimizer* optimizer_;
  std::function<double(int64_t)> factor_, ratio_;
  std::vector<double> base_rates_;  // Of the groups that it was made for.
  int64_t steps_ = 0;
  double last_factor_ = 1;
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
