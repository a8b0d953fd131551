// Learning rates that change as training goes on.
//
//   optim::StepLR schedule(optimizer, 30);
//   ...
//   optimizer.step();
//   schedule.step();
//
// A schedule refers to its optimizer, which may be moved, and may have several.
// As in PyTorch, most of them multiply whatever rate a group has, so they
// chain, follow set_lr(), and reach groups that are added later. LambdaLR and
// WarmupCosineLR set the rate to a multiple of the one that the group had
// before its first schedule. To go by a metric, see plateau.h.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "nn/optim/optimizer.h"

namespace tandem::internal {

// What a schedule does at one step: rate = floor + (from - floor) * multiplier.
struct ScheduledStep {
  double factor = 1;            // The multiplier, from the initial_lr.
  std::optional<double> ratio;  // Or from the last rate, if it chains.
  double floor = 0;

  // OneCycleLR instead goes `part` of the way between two of a group's
  // schedule_values, such as "initial_lr" and "max_lr".
  struct Between {
    const char *from, *to;
    double part;

    double among(const Numbers& values) const;
  };
  std::optional<Between> rate, momentum;
};

// A schedule as a function of its options, which a state may replace.
struct Formula {
  ScheduledStep at(int64_t step) const { return function(options, step); }

  const char* name;
  Numbers options;
  // It throws for a bad option, at every step.
  std::function<ScheduledStep(const Numbers&, int64_t step)> function;
  // Prefixes of keys, such as "milestones.", whose options a state replaces
  // together.
  std::vector<std::string> lists;
};

// The formula of "StepLR" and so on. It throws if an option is missing.
ScheduledStep named_schedule_at(std::string_view name, const Numbers& options,
                                int64_t step);

// How far `epoch` is into its period of warm restarts, and that one's length.
std::pair<double, double> restart_period(int64_t t_0, int64_t t_mult,
                                         double epoch);

}  // namespace tandem::internal

namespace tandem::optim {

// The base of the schedules. They add only constructors, so a copy of the base
// loses nothing.
class LRScheduler {
 public:
  void step();
  int64_t steps() const { return steps_; }
  // The rates that its last step gave the groups.
  std::vector<double> get_last_lr() const { return last_rates_; }

  // "last_epoch", "base_lrs.G", "_last_lr.G" and the options, under PyTorch's
  // keys. The rates in force are in the optimizer's state.
  StateDict state_dict() const;
  // The state may be one of PyTorch's from load_weights(). An option that it
  // lacks keeps its value. One with a single "base_lrs" tensor has no options,
  // and sets the optimizer's rates.
  void load_state_dict(const StateDict& state);

 protected:
  LRScheduler(internal::Formula formula, Optimizer& optimizer);

 private:
  friend class SequentialLR;

  void go_to(int64_t steps, const internal::ScheduledStep& now);
  std::vector<double> rates_at(int64_t steps,
                               const internal::ScheduledStep& now,
                               bool chains) const;
  void set_rates(const std::vector<double>& rates,
                 const internal::ScheduledStep& now);
  void load_rates_too(const StateDict& state);

  BorrowedGroups optimizer_;
  internal::Formula formula_;
  std::vector<double> base_rates_;  // Of the groups that it was made for.
  std::vector<double> last_rates_;
  int64_t steps_ = 0;
};

// The factor is any function of the number of calls of step() so far.
class LambdaLR : public LRScheduler {
 public:
  LambdaLR(Optimizer& optimizer, const std::function<double(int64_t)>& factor);
};

struct StepLROptions {
  double gamma = 0.1;
};

// Multiplies by gamma once every `step_size` steps.
class StepLR : public LRScheduler {
 public:
  StepLR(Optimizer& optimizer, int64_t step_size, StepLROptions options = {});
};

// Multiplies by gamma at each of these steps.
class MultiStepLR : public LRScheduler {
 public:
  MultiStepLR(Optimizer& optimizer, const std::vector<int64_t>& milestones,
              StepLROptions options = {});
};

// Multiplies by gamma at every step.
class ExponentialLR : public LRScheduler {
 public:
  ExponentialLR(Optimizer& optimizer, double gamma);
};

struct ConstantLROptions {
  double factor = 1.0 / 3;
  int64_t total_iters = 5;  // After these, the factor is 1.
};

class ConstantLR : public LRScheduler {
 public:
  explicit ConstantLR(Optimizer& optimizer, ConstantLROptions options = {});
};

struct LinearLROptions {
  double start_factor = 1.0 / 3;
  double end_factor = 1;
  int64_t total_iters = 5;
};

class LinearLR : public LRScheduler {
 public:
  explicit LinearLR(Optimizer& optimizer, const LinearLROptions& options = {});
};

struct PolynomialLROptions {
  int64_t total_iters = 5;  // After these, the rate is 0.
  double power = 1;
};

class PolynomialLR : public LRScheduler {
 public:
  explicit PolynomialLR(Optimizer& optimizer, PolynomialLROptions options = {});
};

struct WarmupCosineLROptions {
  double end_factor = 0;
};

// Rises in equal steps to the full rate, which the last of the `warmup` steps
// uses. It then falls along half a cosine until step `total`, and stays there.
class WarmupCosineLR : public LRScheduler {
 public:
  WarmupCosineLR(Optimizer& optimizer, int64_t warmup, int64_t total,
                 WarmupCosineLROptions options = {});
};

struct CosineAnnealingLROptions {
  double eta_min = 0;
};

// Follows a cosine, which is down at eta_min after `t_max` steps and then rises
// again.
class CosineAnnealingLR : public LRScheduler {
 public:
  CosineAnnealingLR(Optimizer& optimizer, int64_t t_max,
                    CosineAnnealingLROptions options = {});
};

struct CosineAnnealingWarmRestartsOptions {
  int64_t t_mult = 1;  // Each period is this many times the last.
  double eta_min = 0;
};

// Falls along half a cosine, at first in `t_0` steps, and then starts again
// (Loshchilov and Hutter, 2017).
class CosineAnnealingWarmRestarts : public LRScheduler {
 public:
  CosineAnnealingWarmRestarts(Optimizer& optimizer, int64_t t_0,
                              CosineAnnealingWarmRestartsOptions options = {});
};

// The peaks keep their height, halve it with each cycle, or multiply it by
// gamma with each step.
enum class CyclicMode { kTriangular, kTriangular2, kExpRange };

struct CyclicLROptions {
  int64_t step_size_up = 2000;
  std::optional<int64_t> step_size_down;  // By default, the same.
  CyclicMode mode = CyclicMode::kTriangular;
  double gamma = 1;
  bool cycle_momentum = true;  // Of SGD and RMSprop, or Adam's first beta.
  double base_momentum = 0.8;
  double max_momentum = 0.9;
};

// Every group's rate goes back and forth between two, while the momentum does
// the opposite (Smith, 2017).
class CyclicLR : public LRScheduler {
 public:
  CyclicLR(Optimizer& optimizer, double base_lr, double max_lr,
           const CyclicLROptions& options = {});
};

enum class AnnealStrategy { kCos, kLinear };

struct OneCycleLROptions {
  double pct_start = 0.3;
  AnnealStrategy anneal_strategy = AnnealStrategy::kCos;
  bool cycle_momentum = true;  // Of SGD and RMSprop, or Adam's first beta.
  double base_momentum = 0.85;
  double max_momentum = 0.95;
  double div_factor = 25;
  double final_div_factor = 1e4;
  bool three_phase = false;
};

// Every group's rate rises to `max_lr` and falls, while the momentum does the
// opposite (Smith and Topin, 2018). Make it before loading the optimizer's
// state.
class OneCycleLR : public LRScheduler {
 public:
  OneCycleLR(Optimizer& optimizer, double max_lr, int64_t total_steps,
             const OneCycleLROptions& options = {});
};

// One schedule after another, each from its own step 0. It copies them:
//
//   SequentialLR schedule(sgd, {LinearLR(sgd), ExponentialLR(sgd, 0.9)}, {5});
class SequentialLR : public LRScheduler {
 public:
  SequentialLR(Optimizer& optimizer, const std::vector<LRScheduler>& schedules,
               const std::vector<int64_t>& milestones);

 private:
  static internal::Formula joined(Optimizer& optimizer,
                                  const std::vector<LRScheduler>& schedules,
                                  const std::vector<int64_t>& milestones);
};

}  // namespace tandem::optim
