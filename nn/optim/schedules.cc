#include "nn/optim/schedules.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "autograd/factories.h"
#include "tensor/fail.h"

namespace tandem::optim {
namespace {

using internal::fail;
using Factor = std::function<double(int64_t)>;

// From 0 at step 0 to 1 at step `length`, and no further.
double progress(int64_t step, int64_t length) {
  return step >= length ? 1 : static_cast<double>(step) / length;
}

Factor stairs(int64_t step_size, double gamma) {
  if (step_size < 1) {
    fail("StepLR: step_size must be positive, but is ", step_size);
  }
  return [=](int64_t step) {
    const int64_t falls = step / step_size;
    return std::pow(gamma, falls);
  };
}

Factor ramp(const LinearLROptions& options) {
  if (options.total_iters < 0) {
    fail("LinearLR: total_iters must not be negative, but is ",
         options.total_iters);
  }
  return [=](int64_t step) {
    return std::lerp(options.start_factor, options.end_factor,
                     progress(step, options.total_iters));
  };
}

Factor warm_cosine(int64_t warmup, int64_t total, double end_factor) {
  if (warmup < 0 || total < warmup) {
    fail("WarmupCosineLR: the warm-up must be 0 to the total of ", total,
         " steps, but is ", warmup);
  }
  return [=](int64_t step) {
    if (step < warmup) {
      return progress(step + 1, warmup);
    }
    const double angle =
        std::numbers::pi * progress(step - warmup, total - warmup);
    return std::lerp(end_factor, 1.0, (1 + std::cos(angle)) / 2);
  };
}

}  // namespace

LambdaLR::LambdaLR(Optimizer& optimizer, Factor factor)
    : optimizer_(&optimizer), factor_(std::move(factor)) {
  if (!factor_) {
    fail("LambdaLR: the function is empty");
  }
  std::vector<double> rates(optimizer.group_count());
  for (size_t group = 0; group < rates.size(); ++group) {
    rates[group] = optimizer.lr(group);
  }
  go_to(0, std::move(rates));
}

void LambdaLR::go_to(int64_t steps, std::vector<double> base_rates) {
  if (optimizer_->group_count() != base_rates.size()) {
    fail("LambdaLR: the optimizer has ", optimizer_->group_count(),
         " groups, but had ", base_rates.size(), " when the schedule was made");
  }
  const double factor = factor_(steps);
  for (const double rate : base_rates) {
    if (!std::isfinite(rate * factor) || rate * factor < 0) {
      fail("LambdaLR: step ", steps, " would multiply the rate ", rate, " by ",
           factor);
    }
  }
  for (size_t group = 0; group < base_rates.size(); ++group) {
    optimizer_->set_lr(group, base_rates[group] * factor);
  }
  steps_ = steps;
  base_rates_ = std::move(base_rates);
}

StateDict LambdaLR::state_dict() const {
  return {{"last_epoch", tensor(std::vector{steps_}, {})},
          {"base_lrs", tensor(base_rates_, {std::ssize(base_rates_)})}};
}

void LambdaLR::load_state_dict(const StateDict& state) {
  internal::require_fit("schedule", state_dict(), state);
  const auto steps = state.at("last_epoch").item<int64_t>();
  if (steps < 0 || steps > INT64_MAX / 2) {
    fail("LambdaLR: last_epoch is out of range: ", steps);
  }
  go_to(steps, state.at("base_lrs").to_vector<double>());
}

StepLR::StepLR(Optimizer& optimizer, int64_t step_size, StepLROptions options)
    : LambdaLR(optimizer, stairs(step_size, options.gamma)) {}

LinearLR::LinearLR(Optimizer& optimizer, const LinearLROptions& options)
    : LambdaLR(optimizer, ramp(options)) {}

WarmupCosineLR::WarmupCosineLR(Optimizer& optimizer, int64_t warmup,
                               int64_t total, WarmupCosineLROptions options)
    : LambdaLR(optimizer, warm_cosine(warmup, total, options.end_factor)) {}

}  // namespace tandem::optim
