// Optimizers, schedules and loss scaling for a caller that keeps all options
// and state itself, under PyTorch's keys, as the Python package does.
//
// Such dictionaries come as `Numbers`. What is nested has a path, such as
// "betas.0", and a text is a 1 under a key such as "mode=min".
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "nn/optim/optimizer.h"

namespace tandem::internal {

// The step of one kind of optimizer.
class UpdateRule {
 public:
  // That of "SGD", "Adam" and so on. It lives for ever.
  static const UpdateRule& named(std::string_view name);

  // The averages, and last "step", unless it counts none.
  const std::vector<std::string>& state_keys() const { return state_keys_; }

  // Updates a parameter if it has a gradient, and fills in or replaces tensors
  // of its state, which may be undefined. The count of steps is a 0-d float32
  // tensor that the host reads and writes directly, so that it breaks no graph.
  using Update =
      absl::FunctionRef<void(const Tensor& parameter, Tensors& state)>;

  // One of a group's options, by a literal such as "betas.0".
  using Lookup = absl::FunctionRef<std::optional<double>(std::string_view key)>;

  // Calls `work`, and fuses the updates that it asks for. A flag that the
  // group lacks has its default.
  void step(Lookup group, absl::FunctionRef<void(Update)> work) const;

 private:
  explicit UpdateRule(const optim::Optimizer& example);

  void update(const Tensor& parameter, Tensors& state,
              std::span<const double> options) const;

  std::string_view name_;
  std::vector<OptimizerOption> options_;
  std::vector<std::string> state_keys_;
  decltype(optim::Optimizer::update_) update_;
};

// The fields of optim::LBFGSState, in order.
using LBFGSFields = std::tuple<int64_t, int64_t, std::optional<Tensor>, double,
                               Tensors, Tensors, std::vector<double>, double,
                               std::optional<Tensor>, double>;

LBFGSFields step_lbfgs(const Tensors& params,
                       const std::function<double()>& closure,
                       const LBFGSFields& state, const Numbers& group);

// The rate that the named schedule gives group number `group`, and the momentum
// if it cycles that. `numbers` has the schedule's state and the group's
// options. Unless it `chains`, the rate in force plays no part.
std::pair<double, std::optional<double>> scheduled(const std::string& name,
                                                   Numbers numbers,
                                                   int64_t group, bool chains);

// The "T_cur" and "T_i" of warm restarts after one more step, or at `epoch`.
std::pair<double, double> step_restarts(const Numbers& state,
                                        std::optional<double> epoch);

// ReduceLROnPlateau's next "best", "num_bad_epochs" and "cooldown_counter", and
// what becomes of the groups' `rates`.
std::tuple<double, int64_t, int64_t, std::vector<double>> step_plateau(
    const Numbers& state, double metric, std::vector<double> rates);

// GradScaler's next "scale" and "_growth_tracker".
std::pair<double, int64_t> step_scale(const Numbers& state, bool was_good);

}  // namespace tandem::internal
