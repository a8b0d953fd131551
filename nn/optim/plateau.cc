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
      watch_{options.mode == PlateauMode::kMin ? INFINITY : -INFINITY} {
  check(options);
}

bool PlateauWatch::observe(double metric,
                           const ReduceLROnPlateauOptions& options) {
  const bool falls = options.mode == PlateauMode::kMin;
  const double margin = falls ? -options.threshold : options.threshold;
  const double bar = options.threshold_mode == ThresholdMode::kRel
                         ? best * (1 + margin)
                         : best + margin;
  if (falls ? metric < bar : metric > bar) {
    best = metric;
    bad_steps = 0;
  } else {
    ++bad_steps;
  }
  if (cooling > 0) {
    --cooling;
    bad_steps = 0;
  }
  if (bad_steps <= options.patience) {
    return false;
  }
  cooling = options.cooldown;
  bad_steps = 0;
  return true;
}

double reduced_rate(double rate, const ReduceLROnPlateauOptions& options) {
  const double lower = std::max(rate * options.factor, options.min_lr);
  return rate - lower > options.eps ? lower : rate;
}

void ReduceLROnPlateau::step(double metric) {
  if (!watch_.observe(metric, options_)) {
    return;
  }
  min_rates_.resize(optimizer_->groups.size(), options_.min_lr);
  ReduceLROnPlateauOptions of_group = options_;
  for (size_t group = 0; group < min_rates_.size(); ++group) {
    of_group.min_lr = min_rates_[group];
    double& rate = optimizer_->groups[group].lr();
    rate = reduced_rate(rate, of_group);
  }
}

StateDict ReduceLROnPlateau::state_dict() const {
  StateDict state{{"num_bad_epochs", tensor(watch_.bad_steps)},
                  {"cooldown_counter", tensor(watch_.cooling)},
                  {"patience", tensor(options_.patience)},
                  {"cooldown", tensor(options_.cooldown)}};
  internal::store_numbers(
      state, "",
      {{"best", watch_.best},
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
  loaded.watch_.best = stored.take("best");
  loaded.watch_.bad_steps = stored.take_count("num_bad_epochs");
  ReduceLROnPlateauOptions& options = loaded.options_;
  stored.take_into("cooldown_counter", loaded.watch_.cooling);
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
