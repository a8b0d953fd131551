#include "nn/optim/optimizer.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "autograd/factories.h"
#include "autograd/grad_mode.h"
#include "autograd/ops.h"
#include "autograd/ops/precision.h"
#include "autograd/tape/tensor_impl.h"
#include "compiler/run_fused.h"
#include "tensor/fail.h"
#include "tensor/runtime/recorder.h"
#include "tensor/warnings.h"

namespace tandem::optim {
namespace {

using internal::fail;

std::string group_key(size_t group, const char* name) {
  return absl::StrCat("param_groups.", group, ".", name);
}

const std::shared_ptr<internal::Storage>& storage_of(const Tensor& tensor) {
  return internal::array_of(tensor).storage();
}

std::string state_key(size_t parameter, const std::string& name) {
  return absl::StrCat("state.", parameter, ".", name);
}

}  // namespace

Optimizer::Optimizer(const char* name, std::vector<Tensor> parameters,
                     double lr, double weight_decay,
                     std::vector<std::string> averages)
    : name_(name),
      defaults_{lr, weight_decay},
      average_names_(std::move(averages)) {
  if (parameters.empty()) {
    fail(name_, ": the list of parameters is empty");
  }
  add_param_group({std::move(parameters)});
}

void Optimizer::add_param_group(const ParamGroup& group) {
  std::map<const internal::TensorImpl*, size_t> owners;
  for (const Entry& entry : entries_) {
    owners[&internal::impl(entry.parameter)] = entry.owner;
  }
  std::vector<Entry> added;
  for (size_t i = 0; i < group.params.size(); ++i) {
    const Tensor& parameter = group.params[i];
    if (!parameter.defined() || !parameter.is_leaf()) {
      fail(name_, ": parameter ", i,
           parameter.defined() ? " is not a leaf" : " is undefined");
    }
    const size_t place = entries_.size() + i;
    const size_t owner =
        owners.emplace(&internal::impl(parameter), place).first->second;
    if (owner < entries_.size()) {
      fail(name_, ": parameter ", i, " of group ", groups_.size(),
           " is in an earlier group too");
    }
    if (owner != place) {
      internal::warn(
          absl::StrCat(name_, ": duplicate parameters"),
          absl::StrCat(name_, ": group ", groups_.size(),
                       " has duplicate parameters: ", owner - entries_.size(),
                       " and ", i,
                       " are one tensor, which each step will update twice"));
    }
    added.push_back({parameter, groups_.size(), owner});
  }
  groups_.push_back(
      {not_negative("lr", group.lr.value_or(defaults_.lr)),
       not_negative("weight_decay",
                    group.weight_decay.value_or(defaults_.weight_decay))});
  entries_.insert(entries_.end(), added.begin(), added.end());
}

std::vector<Tensor> Optimizer::parameters() const {
  std::vector<Tensor> all;
  all.reserve(entries_.size());
  for (const Entry& entry : entries_) {
    all.push_back(entry.parameter);
  }
  return all;
}

void Optimizer::zero_grad() {
  for (const Entry& entry : entries_) {
    entry.parameter.set_grad(Tensor());
  }
}

void Optimizer::step() {
  const NoGradGuard no_grad;
  const internal::WithoutAutocast off;
  has_stepped_ = true;
  internal::RecycledVector<char> is_first(entries_.size());
  for (size_t i = 0; i < entries_.size(); ++i) {
    is_first[i] = entries_[i].steps() == 0 ? 1 : 0;
  }
  internal::run_fused([&] {
    for (const Entry& entry : entries_) {
      step(entries_[entry.owner], is_first[entry.owner] != 0);
    }
  });
}

void Optimizer::step(Entry& entry, bool is_first) const {
  const Tensor& parameter = entry.parameter;
  const Tensor gradient = parameter.grad();
  if (!gradient.defined()) {
    return;
  }
  const int64_t steps = entry.steps();
  if (steps == 0) {
    entry.averages.assign(average_names_.size(), Tensor());
  }
  for (Tensor& average : entry.averages) {
    if (!average.defined()) {
      average = zeros_like(parameter);
    } else if (average.device() != parameter.device() ||
               average.dtype() != parameter.dtype()) {  // The module moved.
      const internal::RecorderScope mode =
          at_once_if_ready(*storage_of(average));
      average = average.to(parameter.device()).to(parameter.dtype());
    }
  }
  const Group& group = groups_[entry.group];
  update({parameter, gradient, group.lr, group.weight_decay, steps + 1,
          entry.averages, is_first});
  *entry.count = steps + 1;
  if (storage_of(parameter)->pending()) {
    internal::current_recorder()->undo_if_lost(
        storage_of(parameter), [count = entry.count] { --*count; });
  }
}

void Optimizer::take_scheduled_momentum(double /*momentum*/) {
  fail("OneCycleLR: ", name_,
       " has no momentum to cycle; pass {.cycle_momentum = false}");
}

void Optimizer::start_keeping_average(const std::string& name) {
  if (std::ranges::find(average_names_, name) != average_names_.end()) {
    return;
  }
  average_names_.push_back(name);
  for (Entry& entry : entries_) {
    if (entry.steps() > 0) {
      entry.averages.push_back(zeros_like(entry.parameter));
    }
  }
}

int64_t Optimizer::Entry::steps() const {
  const auto is_lost = [](const Tensor& average) {
    return !average.defined() || storage_of(average)->failed();
  };
  return std::ranges::any_of(averages, is_lost) ? 0 : *count;
}

Tensor Optimizer::Update::decayed_gradient() const {
  return weight_decay != 0 ? gradient + parameter * weight_decay : gradient;
}

double Optimizer::lr(size_t group) const {
  return groups_[checked_group(group)].lr;
}

void Optimizer::set_lr(double lr) {
  for (size_t group = 0; group < groups_.size(); ++group) {
    set_lr(group, lr);
  }
}

void Optimizer::set_lr(size_t group, double lr) {
  Group& chosen = groups_[checked_group(group)];
  chosen.lr = not_negative("lr", lr);
  if (chosen.initial_lr) {  // A schedule made from now on starts here.
    chosen.initial_lr = lr;
  }
}

StateDict Optimizer::state_dict() const {
  StateDict state;
  for (size_t i = 0; i < groups_.size(); ++i) {
    state[group_key(i, "lr")] = tensor(std::vector{groups_[i].lr}, {});
    if (const std::optional<double> rate = groups_[i].initial_lr) {
      state[group_key(i, "initial_lr")] = tensor(std::vector{*rate}, {});
    }
  }
  for (size_t i = 0; i < entries_.size(); ++i) {
    const Entry& entry = entries_[entries_[i].owner];
    const int64_t steps = entry.steps();
    state[state_key(i, "step")] = tensor(std::vector{steps}, {});
    for (size_t k = 0; steps > 0 && k < entry.averages.size(); ++k) {
      state[state_key(i, average_names_[k])] = entry.averages[k];
    }
  }
  return state;
}

void Optimizer::load_state_dict(const StateDict& state) {
  // The steps in `state` say which averages it must have.
  std::vector<Entry> entries = entries_;
  StateDict expected = state_dict();
  for (size_t i = 0; i < entries.size(); ++i) {
    const auto given = state.find(state_key(i, "step"));
    const bool readable = given != state.end() && given->second.defined() &&
                          given->second.dim() == 0;
    const int64_t steps = readable ? given->second.item<int64_t>() : 0;
    if (steps < 0 || steps > INT64_MAX / 2) {
      fail(name_, ": ", given->first, " is out of range: ", steps);
    }
    entries[i].count = std::make_shared<int64_t>(steps);
    for (const std::string& name : average_names_) {
      expected.erase(state_key(i, name));
      if (steps > 0) {
        expected[state_key(i, name)] = entries[i].parameter;
      }
    }
  }
  for (size_t i = 0; i < groups_.size(); ++i) {
    const std::string key = group_key(i, "initial_lr");
    expected.erase(key);
    if (state.contains(key)) {
      expected[key] = expected.at(group_key(i, "lr"));
    }
  }
  internal::require_fit("optimizer", expected, state);

  const NoGradGuard no_grad;
  std::vector<Group> groups = groups_;
  for (size_t i = 0; i < groups.size(); ++i) {
    const auto rate = [&](const char* name) {
      return not_negative(name, state.at(group_key(i, name)).item<double>());
    };
    groups[i].lr = rate("lr");
    groups[i].initial_lr = state.contains(group_key(i, "initial_lr"))
                               ? std::optional(rate("initial_lr"))
                               : std::nullopt;
  }
  for (size_t i = 0; i < entries.size(); ++i) {
    Entry& entry = entries[i];
    const bool has_state = *entry.count > 0 && entry.owner == i;
    entry.averages.resize(has_state ? average_names_.size() : 0);
    for (size_t k = 0; k < entry.averages.size(); ++k) {
      entry.averages[k] = zeros_like(entry.parameter)
                              .copy_(state.at(state_key(i, average_names_[k])));
    }
  }
  groups_ = std::move(groups);
  entries_ = std::move(entries);
  has_stepped_ |= std::ranges::any_of(
      entries_, [](const Entry& entry) { return entry.steps() > 0; });
}

double Optimizer::not_negative(const char* option, double value) const {
  if (!std::isfinite(value) || value < 0) {
    fail(name_, ": ", option, " must be finite and not negative, but is ",
         value);
  }
  return value;
}

double Optimizer::below_one(const char* option, double value) const {
  if (!(value >= 0 && value < 1)) {
    fail(name_, ": ", option, " must be at least 0 and below 1, not ", value);
  }
  return value;
}

size_t Optimizer::checked_group(size_t group) const {
  if (group >= groups_.size()) {
    fail(name_, ": group ", group, " is out of range for ", groups_.size(),
         " groups");
  }
  return group;
}

}  // namespace tandem::optim
