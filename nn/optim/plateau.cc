#include "nn/optim/plateau.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "autograd/factories.h"
#include "nn/optim/stored_numbers.h"
#include "tensor/fail.h"

namespace tandem::optim {
namespace {

constexpr const char* kName = "ReduceLROnPlateau";

void check(const ReduceLROnPlateauOptions& options) {
  if (!(options.factor >= 0 && options.factor < 1)) {
    internal::fail(kName, ": factor must be at least 0 and below 1, not ",
                   options.factor);
  }
}

}  // namespace

ReduceLROnPlateau::ReduceLROnPlateau(Optimizer& optimizer,
                                     const ReduceLROnPlateauOptions& options)
    : optimizer_(optimizer),
      options_(options),
      min_rates_(optimizer.group_count(), options.min_lr),
      best_(options.mode == PlateauMode::kMin ? INFINITY : -INFINITY) {
  check(options);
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
  min_rates_.resize(optimizer_->groups.size(), options_.min_lr);
  for (size_t group = 0; group < min_rates_.size(); ++group) {
    double& rate = optimizer_->groups[group].lr();
    const double lower = std::max(rate * options_.factor, min_rates_[group]);
    rate = rate - lower > options_.eps ? lower : rate;
  }
  cooling_ = options_.cooldown;
  bad_steps_ = 0;
}

StateDict ReduceLROnPlateau::state_dict() const {
  StateDict state{{"num_bad_epochs", tensor(bad_steps_)},
                  {"cooldown_counter", tensor(cooling_)},
                  {"patience", tensor(options_.patience)},
                  {"cooldown", tensor(options_.cooldown)}};
  internal::store_numbers(
      state, "",
      {{"best", best_},
       {"mode_worse",
        options_.mode == PlateauMode::kMin ? INFINITY : -INFINITY},
       {"factor", options_.factor},
       {"threshold", options_.threshold},
       {"threshold_is_abs", options_.threshold_mode == ThresholdMode::kAbs},
       {"default_min_lr", options_.min_lr},
       {"eps", options_.eps}});
  internal::store_list(state, "min_lrs", min_rates_);
  return state;
}

void ReduceLROnPlateau::load_state_dict(const StateDict& state) {
  internal::StoredNumbers stored(kName, state);
  ReduceLROnPlateau loaded = *this;
  loaded.best_ = stored.take("best");
  loaded.bad_steps_ = stored.take_count("num_bad_epochs");
  ReduceLROnPlateauOptions& options = loaded.options_;
  stored.take_into("cooldown_counter", loaded.cooling_);
  stored.take_into("patience", options.patience);
  stored.take_into("cooldown", options.cooldown);
  if (stored.contains("mode_worse")) {
    options.mode =
        stored.take("mode_worse") > 0 ? PlateauMode::kMin : PlateauMode::kMax;
  }
  if (stored.contains("threshold_is_abs")) {
    options.threshold_mode = stored.take("threshold_is_abs") != 0
                                 ? ThresholdMode::kAbs
                                 : ThresholdMode::kRel;
  }
  stored.take_into("factor", options.factor);
  stored.take_into("threshold", options.threshold);
  stored.take_into("default_min_lr", options.min_lr);
  stored.take_into("eps", options.eps);
  if (stored.contains("min_lrs.0")) {
    loaded.min_rates_ = stored.take_list("min_lrs");
  }
  for (const char* unused : {"last_epoch", "_last_lr.", "verbose"}) {
    stored.take_starting_with(unused);
  }
  stored.refuse_the_rest();
  check(options);
  *this = std::move(loaded);
}

}  // namespace tandem::optim
