#include "nn/optim/plateau.h"

#include <algorithm>
#include <cmath>

#include "autograd/factories.h"
#include "tensor/fail.h"

namespace tandem::optim {

ReduceLROnPlateau::ReduceLROnPlateau(Optimizer& optimizer,
                                     const ReduceLROnPlateauOptions& options)
    : optimizer_(&optimizer),
      options_(options),
      best_(options.mode == PlateauMode::kMin ? INFINITY : -INFINITY) {
  if (!(options.factor >= 0 && options.factor < 1)) {
    internal::fail(
        "ReduceLROnPlateau: factor must be at least 0 and below 1, not ",
        options.factor);
  }
}

bool ReduceLROnPlateau::improves(double metric) const {
  const bool falls = options_.mode == PlateauMode::kMin;
  const double margin = falls ? -options_.threshold : options_.threshold;
  const double bar = options_.threshold_mode == ThresholdMode::kRel
                         ? best_ * (1 + margin)
                         : best_ + margin;
  return falls ? metric < bar : metric > bar;
}

void ReduceLROnPlateau::step(double metric) {
  if (improves(metric)) {
    best_ = metric;
    bad_steps_ = 0;
  } else {
    ++bad_steps_;
  }
  if (cooling_ > 0) {
    --cooling_;
    bad_steps_ = 0;
  }
  if (bad_steps_ <= options_.patience) {
    return;
  }
  for (size_t group = 0; group < optimizer_->group_count(); ++group) {
    const double rate = optimizer_->lr(group);
    const double lower = std::max(rate * options_.factor, options_.min_lr);
    if (rate - lower > options_.eps) {
      optimizer_->set_lr(group, lower);
    }
  }
  cooling_ = options_.cooldown;
  bad_steps_ = 0;
}

StateDict ReduceLROnPlateau::state_dict() const {
  return {{"best", tensor(std::vector{best_}, {})},
          {"num_bad_epochs", tensor(bad_steps_)},
          {"cooldown_counter", tensor(cooling_)}};
}

void ReduceLROnPlateau::load_state_dict(const StateDict& state) {
  internal::require_fit("schedule", state_dict(), state);
  const auto bad_steps = state.at("num_bad_epochs").item<int64_t>();
  if (bad_steps < 0 || bad_steps > INT64_MAX / 2) {
    internal::fail("ReduceLROnPlateau: num_bad_epochs is out of range: ",
                   bad_steps);
  }
  bad_steps_ = bad_steps;
  cooling_ = state.at("cooldown_counter").item<int64_t>();
  best_ = state.at("best").item<double>();
}

}  // namespace tandem::optim
