// What all schedules share: setting the rates, and their state.
#include "nn/optim/schedules.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "autograd/factories.h"
#include "tensor/fail.h"
#include "tensor/warnings.h"

namespace tandem::optim {
namespace {

using internal::fail;
using internal::ScheduledStep;
using internal::Timetable;
using Factor = std::function<double(int64_t)>;

Timetable timetable_of(Factor factor, Factor ratio) {
  if (!factor) {
    fail("LambdaLR: the function is empty");
  }
  return [factor = std::move(factor),
          ratio = std::move(ratio)](int64_t step) -> ScheduledStep {
    return {factor(step), ratio ? std::optional(ratio(step)) : std::nullopt};
  };
}

std::vector<double> rates_of(const Optimizer& optimizer) {
  std::vector<double> rates(optimizer.group_count());
  for (size_t group = 0; group < rates.size(); ++group) {
    rates[group] = optimizer.lr(group);
  }
  return rates;
}

double scaled(double rate, double factor, double floor) {
  return floor + (rate - floor) * factor;
}

// They must stay rates.
std::vector<double> scaled(std::vector<double> rates, double factor,
                           double floor, int64_t step) {
  for (double& rate : rates) {
    const double next = scaled(rate, factor, floor);
    if (!std::isfinite(next) || next < 0) {
      fail("LambdaLR: step ", step, " would multiply the rate ", rate, " by ",
           factor, ", giving ", next);
    }
    rate = next;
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
    : LambdaLR(timetable_of(std::move(factor), std::move(ratio)), optimizer) {}

LambdaLR::LambdaLR(Timetable timetable, Optimizer& optimizer)
    : optimizer_(&optimizer), timetable_(std::move(timetable)) {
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

std::vector<double> LambdaLR::get_last_lr() const {
  return rates_of(*optimizer_);
}

void LambdaLR::go_to(int64_t steps) {
  const ScheduledStep now = timetable_(steps);
  if (!now.ratio && optimizer_->group_count() != base_rates_.size()) {
    fail("LambdaLR: the optimizer has ", optimizer_->group_count(),
         " groups, but had ", base_rates_.size(),
         " when the schedule was made");
  }
  // No ratio lifts a rate off 0, as a warm-up from there must.
  const bool chains = now.ratio && !std::isinf(*now.ratio);
  arrive(steps, now,
         chains ? scaled(rates_of(*optimizer_), *now.ratio, now.floor, steps)
                : scaled(base_rates_, now.factor, now.floor, steps));
}

void LambdaLR::arrive(int64_t steps, const ScheduledStep& now,
                      const std::vector<double>& rates) {
  if (now.momentum) {
    optimizer_->take_scheduled_momentum(*now.momentum);
  }
  for (size_t group = 0; group < rates.size(); ++group) {
    std::optional<double>& initial = optimizer_->groups_.at(group).initial_lr;
    const std::optional<double> kept = initial;
    optimizer_->set_lr(group, rates[group]);
    initial = kept;
  }
  steps_ = steps;
  last_ = now;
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
        return rate == scaled(base, last_.factor, last_.floor);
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
  const ScheduledStep now = timetable_(steps);
  arrive(steps, now,
         state.contains("lrs")
             ? checked_rates("lrs")
             : scaled(base_rates, now.factor, now.floor, steps));
  base_rates_ = std::move(base_rates);
  remember_initial_rates();
}

}  // namespace tandem::optim
