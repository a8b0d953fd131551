// What all schedules share: setting the rates, and their state.
#include "nn/optim/schedules.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "absl/strings/match.h"
#include "autograd/factories.h"
#include "nn/optim/stored_numbers.h"
#include "tensor/fail.h"
#include "tensor/warnings.h"

namespace tandem::optim {
namespace {

using internal::fail;
using internal::Formula;
using internal::Numbers;
using internal::ScheduledStep;
using Group = internal::ParamGroups::Group;

// What PyTorch's schedules store for their own bookkeeping.
constexpr const char* kBookkeeping[] = {
    "last_epoch",  "base_lrs.",   "_last_lr.",
    "_step_count", "_is_initial", "_get_lr_called_within_step",
    "verbose",     "use_beta1"};

}  // namespace

LRScheduler::LRScheduler(Formula formula, Optimizer& optimizer)
    : optimizer_(optimizer), formula_(std::move(formula)) {
  const ScheduledStep first = formula_.at(0);
  for (Group& group : optimizer_->groups) {
    base_rates_.push_back(
        group.schedule_values.emplace("initial_lr", group.lr()).first->second);
  }
  go_to(0, first);
}

void LRScheduler::step() {
  if (steps_ == 0 && !optimizer_->has_stepped) {
    internal::warn("schedule: order of steps",
                   "a schedule's step() came before its optimizer's step(), so "
                   "the first learning rate is skipped; call it afterwards");
  }
  go_to(steps_ + 1, formula_.at(steps_ + 1));
}

void LRScheduler::go_to(int64_t steps, const ScheduledStep& now) {
  if (!now.ratio && optimizer_->groups.size() != base_rates_.size()) {
    fail(formula_.name, ": the optimizer has ", optimizer_->groups.size(),
         " groups, but had ", base_rates_.size(),
         " when the schedule was made");
  }
  // No ratio lifts a rate off 0, as a warm-up from there must.
  set_rates(rates_at(steps, now, now.ratio && !std::isinf(*now.ratio)), now);
  steps_ = steps;
}

std::vector<double> LRScheduler::rates_at(int64_t steps,
                                          const ScheduledStep& now,
                                          bool chains) const {
  const std::vector<Group>& groups = optimizer_->groups;
  const double factor = chains ? *now.ratio : now.factor;
  std::vector<double> rates(chains ? groups.size() : base_rates_.size());
  for (size_t g = 0; g < rates.size(); ++g) {
    const double from = chains ? groups[g].lr() : base_rates_[g];
    rates[g] = now.rate ? now.rate->among(groups[g].schedule_values)
                        : now.floor + (from - now.floor) * factor;
    if (!std::isfinite(rates[g]) || rates[g] < 0) {
      fail(formula_.name, ": step ", steps, " would multiply the rate ", from,
           " by ", factor, ", giving ", rates[g]);
    }
  }
  return rates;
}

void LRScheduler::set_rates(const std::vector<double>& rates,
                            const ScheduledStep& now) {
  internal::ParamGroups& optimizer = *optimizer_;
  if (now.momentum) {
    const char* key = optimizer.has("betas.0") ? "betas.0" : "momentum";
    if (!optimizer.has(key)) {
      fail(formula_.name, ": ", optimizer.name,
           " has no momentum to cycle; pass {.cycle_momentum = false}");
    }
    for (Group& group : std::span(optimizer.groups).first(rates.size())) {
      optimizer.set(group, key, now.momentum->among(group.schedule_values));
    }
  }
  for (size_t g = 0; g < rates.size(); ++g) {
    optimizer.groups[g].lr() = rates[g];
  }
  last_rates_ = rates;
}

StateDict LRScheduler::state_dict() const {
  StateDict state{{"last_epoch", tensor(steps_)}};
  internal::store_list(state, "base_lrs", base_rates_);
  internal::store_list(state, "_last_lr", last_rates_);
  internal::store_numbers(state, "", formula_.options);
  return state;
}

void LRScheduler::load_state_dict(const StateDict& state) {
  if (state.contains("base_lrs")) {
    return load_rates_too(state);
  }
  internal::StoredNumbers stored(formula_.name, state);
  LRScheduler loaded = *this;
  loaded.steps_ = stored.take_count("last_epoch");
  // PyTorch's SequentialLR leaves the base rates to its schedules.
  loaded.base_rates_ = stored.take_list(
      stored.contains("_schedulers.0.base_lrs.0") ? "_schedulers.0.base_lrs"
                                                  : "base_lrs");
  if (stored.contains("_last_lr.0")) {
    loaded.last_rates_ = stored.take_list("_last_lr");
  }
  if (loaded.base_rates_.empty() ||
      loaded.base_rates_.size() > optimizer_->groups.size()) {
    fail(formula_.name, ": the state has base_lrs for ",
         loaded.base_rates_.size(), " groups, but the optimizer has ",
         optimizer_->groups.size());
  }
  for (const double rate : loaded.base_rates_) {
    optimizer_->checked({"base_lrs", rate});
  }

  Numbers& options = loaded.formula_.options;
  for (auto& [key, value] : options) {
    if (std::ranges::none_of(formula_.lists, [&](const std::string& start) {
          return key.starts_with(start);
        })) {
      stored.take_into(key, value);
    }
  }
  for (const std::string& start : formula_.lists) {
    if (Numbers list = stored.take_starting_with(start); !list.empty()) {
      std::erase_if(options, [&](const auto& option) {
        return option.first.starts_with(start);
      });
      options.merge(list);
    }
  }
  for (const std::string& key : std::views::keys(state)) {
    if (std::ranges::any_of(kBookkeeping, [&](const char* word) {
          return absl::StrContains(key, word);
        })) {
      stored.ignore(key);
    }
  }
  stored.refuse_the_rest();
  if (!options.empty()) {
    loaded.formula_.at(0);  // Checks them.
  }
  *this = std::move(loaded);
}

// Loads a state that has all the base rates in one tensor. In such a checkpoint
// the optimizer stores no options, so this sets its rates and its momentum.
void LRScheduler::load_rates_too(const StateDict& state) {
  const Tensor all = zeros({std::ssize(optimizer_->groups)});
  StateDict expected{{"last_epoch", zeros({})}, {"base_lrs", all}};
  if (state.contains("lrs")) {
    expected["lrs"] = all;
    // Groups may have been added after the schedule was made.
    if (const Tensor& bases = state.at("base_lrs"); bases.defined()) {
      expected["base_lrs"] =
          all.narrow(0, 0, std::min(bases.numel(), all.numel()));
    }
  }
  internal::require_fit("schedule", expected, state);
  const auto checked_rates = [&](const char* key) {
    std::vector<double> rates = state.at(key).to_vector<double>();
    for (const double rate : rates) {
      optimizer_->checked({key, rate});
    }
    return rates;
  };
  LRScheduler loaded = *this;
  loaded.steps_ = internal::StoredNumbers(
                      formula_.name, {{"last_epoch", state.at("last_epoch")}})
                      .take_count("last_epoch");
  loaded.base_rates_ = checked_rates("base_lrs");
  const ScheduledStep now = formula_.at(loaded.steps_);
  loaded.set_rates(state.contains("lrs")
                       ? checked_rates("lrs")
                       : loaded.rates_at(loaded.steps_, now, /*chains=*/false),
                   now);
  *this = std::move(loaded);
  for (size_t g = 0; g < base_rates_.size(); ++g) {
    optimizer_->groups[g].schedule_values.emplace("initial_lr", base_rates_[g]);
  }
}

}  // namespace tandem::optim
