#include "nn/optim/schedules.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "autograd/factories.h"
#include "tensor/fail.h"
#include "tensor/warnings.h"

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

Factor stair_ratios(int64_t step_size, double gamma) {
  return [=](int64_t step) {
    return step > 0 && step % step_size == 0 ? gamma : 1;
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

// It is infinite where the factor leaves 0.
Factor ratios_of(const Factor& factor) {
  return [=](int64_t step) {
    const double before = step == 0 ? 1 : factor(step - 1);
    return factor(step) == before ? 1 : factor(step) / before;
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

std::vector<double> rates_of(const Optimizer& optimizer) {
  std::vector<double> rates(optimizer.group_count());
  for (size_t group = 0; group < rates.size(); ++group) {
    rates[group] = optimizer.lr(group);
  }
  return rates;
}

// `rates` times `factor`, which must leave them rates.
std::vector<double> scaled(std::vector<double> rates, double factor,
                           int64_t step) {
  for (double& rate : rates) {
    if (!std::isfinite(rate * factor) || rate * factor < 0) {
      fail("LambdaLR: step ", step, " would multiply the rate ", rate, " by ",
           factor);
    }
    rate *= factor;
  }
  return rates;
}

Tensor as_tensor(const std::vector<double>& rates) {
  return tensor(rates, {std::ssize(rates)});
}

}  // namespace

LambdaLR::LambdaLR(Optimizer& optimizer, Factor factor)
    : LambdaLR(optimizer, std::move(factor), nullptr) {}

LambdaLR::LambdaLR(Optimizer& optimizer, Factor factor, Factor ratio)
    : optimizer_(&optimizer),
      factor_(std::move(factor)),
      ratio_(std::move(ratio)) {
  if (!factor_) {
    fail("LambdaLR: the function is empty");
  }
  for (const Optimizer::Group& group : optimizer.groups_) {
    base_rates_.push_back(group.initial_lr.value_or(group.lr));
  }
  go_to(0);
  remember_initial_rates();
}

void LambdaLR::step() {
  if (steps_ == 0 && !optimizer_->has_stepped_) {
    internal::warn("schedule: order of steps",
                   "a schedule's step() came before its optimizer's step(), so "
                   "the first learning rate is skipped; call it afterwards");
  }
  go_to(steps_ + 1);
}

void LambdaLR::go_to(int64_t steps) {
  if (!ratio_ && optimizer_->group_count() != base_rates_.size()) {
    fail("LambdaLR: the optimizer has ", optimizer_->group_count(),
         " groups, but had ", base_rates_.size(),
         " when the schedule was made");
  }
  const double factor = factor_(steps);
  // No ratio lifts a rate off 0, as a warm-up from there must.
  const bool chains = ratio_ && !std::isinf(ratio_(steps));
  set_rates(chains ? scaled(rates_of(*optimizer_), ratio_(steps), steps)
                   : scaled(base_rates_, factor, steps));
  steps_ = steps;
  last_factor_ = factor;
}

void LambdaLR::set_rates(const std::vector<double>& rates) {
  for (size_t group = 0; group < rates.size(); ++group) {
    std::optional<double>& initial = optimizer_->groups_.at(group).initial_lr;
    const std::optional<double> kept = initial;
    optimizer_->set_lr(group, rates[group]);
    initial = kept;
  }
}

void LambdaLR::remember_initial_rates() {
  for (size_t group = 0; group < base_rates_.size(); ++group) {
    std::optional<double>& initial = optimizer_->groups_[group].initial_lr;
    initial = initial.value_or(base_rates_[group]);
  }
}

StateDict LambdaLR::state_dict() const {
  StateDict state{{"last_epoch", tensor(std::vector{steps_}, {})},
                  {"base_lrs", as_tensor(base_rates_)}};
  const std::vector<double> rates = rates_of(*optimizer_);
  if (!std::ranges::equal(rates, base_rates_, [&](double rate, double base) {
        return rate == base * last_factor_;
      })) {
    state["lrs"] = as_tensor(rates);
  }
  return state;
}

void LambdaLR::load_state_dict(const StateDict& state) {
  const Tensor all = as_tensor(rates_of(*optimizer_));
  StateDict expected{{"last_epoch", zeros({})}, {"base_lrs", all}};
  if (state.contains("lrs")) {
    expected["lrs"] = all;
    // Groups may have been added after the schedule was made.
    if (const auto bases = state.find("base_lrs");
        bases != state.end() && bases->second.defined()) {
      expected["base_lrs"] =
          all.narrow(0, 0, std::min(bases->second.numel(), all.numel()));
    }
  }
  internal::require_fit("schedule", expected, state);
  const auto steps = state.at("last_epoch").item<int64_t>();
  if (steps < 0 || steps > INT64_MAX / 2) {
    fail("LambdaLR: last_epoch is out of range: ", steps);
  }
  const auto checked_rates = [&](const char* key) {
    std::vector<double> rates = state.at(key).to_vector<double>();
    for (const double rate : rates) {
      optimizer_->not_negative(key, rate);
    }
    return rates;
  };
  std::vector<double> base_rates = checked_rates("base_lrs");
  const double factor = factor_(steps);
  set_rates(state.contains("lrs") ? checked_rates("lrs")
                                  : scaled(base_rates, factor, steps));
  base_rates_ = std::move(base_rates);
  steps_ = steps;
  last_factor_ = factor;
  remember_initial_rates();
}

StepLR::StepLR(Optimizer& optimizer, int64_t step_size, StepLROptions options)
    : LambdaLR(optimizer, stairs(step_size, options.gamma),
               stair_ratios(step_size, options.gamma)) {}

LinearLR::LinearLR(Optimizer& optimizer, const LinearLROptions& options)
    : LambdaLR(optimizer, ramp(options), ratios_of(ramp(options))) {}

WarmupCosineLR::WarmupCosineLR(Optimizer& optimizer, int64_t warmup,
                               int64_t total, WarmupCosineLROptions options)
    : LambdaLR(optimizer, warm_cosine(warmup, total, options.end_factor)) {}

}  // namespace tandem::optim
