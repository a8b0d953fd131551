#include "nn/optim/optimizer.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "autograd/grad_mode.h"
#include "autograd/precision.h"
#include "autograd/tape/tensor_impl.h"
#include "compiler/fusion.h"
#include "nn/optim/partition.h"
#include "tensor/fail.h"
#include "tensor/runtime/recorder.h"
#include "tensor/warnings.h"

namespace tandem::optim {
namespace {

using internal::fail;

const std::shared_ptr<internal::Storage>& storage_of(const Tensor& tensor) {
  return internal::array_of(tensor).storage();
}

}  // namespace

BorrowedGroups::BorrowedGroups(Optimizer& optimizer)
    : groups_(optimizer.groups_) {}

internal::ParamGroups& BorrowedGroups::operator*() const {
  const std::shared_ptr<internal::ParamGroups> groups = groups_.lock();
  if (groups == nullptr) {
    fail(
        "a schedule's optimizer has been destroyed or replaced; make a new "
        "schedule for a new optimizer");
  }
  return *groups;
}

Optimizer::Optimizer(const char* name, Parameters parameters,
                     std::vector<Option> options, std::vector<Average> averages,
                     std::function<void(const Update&)> update)
    : groups_(std::make_shared<internal::ParamGroups>(
          internal::ParamGroups{name, std::move(options)})),
      averages_(std::move(averages)),
      update_(std::move(update)) {
  for (const ParamGroup& group : std::exchange(parameters.groups, {})) {
    add_param_group(group);
  }
  if (entries_.empty()) {
    fail(name, ": the list of parameters is empty");
  }
}

void Optimizer::add_param_group(const ParamGroup& group) {
  internal::ParamGroups& own = groups();
  std::vector<Entry> entries = entries_;
  std::map<const internal::TensorImpl*, size_t> latest;  // Each tensor's entry.
  for (size_t i = 0; i < entries.size(); ++i) {
    latest[&internal::impl(entries[i].parameter)] = i;
  }
  for (size_t i = 0; i < group.params.size(); ++i) {
    const Tensor& parameter = group.params[i];
    if (!parameter.defined() || !parameter.is_leaf()) {
      fail(own.name, ": parameter ", i,
           parameter.defined() ? " is not a leaf" : " is undefined");
    }
    Entry entry{parameter, group_count(), entries.size(), 0};
    const auto [seen, is_new] =
        latest.emplace(&internal::impl(parameter), entries.size());
    if (!is_new) {
      const Entry& earlier =
          entries[std::exchange(seen->second, entries.size())];
      if (earlier.group != entry.group) {
        fail(own.name, ": parameter ", i, " of group ", entry.group,
             " is in an earlier group too");
      }
      internal::warn(
          absl::StrCat(own.name, ": duplicate parameters"),
          absl::StrCat(own.name, ": group ", entry.group,
                       " has duplicate parameters: ",
                       earlier.owner - entries_.size(), " and ", i,
                       " are one tensor, which each step will update twice"));
      entry.owner = earlier.owner;
      entry.repeat = earlier.repeat + 1;
    }
    entries.push_back(std::move(entry));
  }
  Group added;
  for (Option option : own.options) {
    const std::string_view key = option.key;
    option.value = key == "lr" ? group.lr.value_or(option.value)
                   : key == "weight_decay"
                       ? group.weight_decay.value_or(option.value)
                       : option.value;
    added.options.push_back(own.checked(option));
  }
  own.groups.push_back(std::move(added));
  entries_ = std::move(entries);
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
  const AutocastGuard off(DType::kFloat32);
  groups().has_stepped = true;
  if (partition_ != nullptr) {
    return step_in_parts();
  }
  fused([&] {
    for (const Entry& entry : entries_) {
      step(entries_[entry.owner], entry.repeat, entry.parameter,
           entry.parameter.grad());
    }
  });
}

void Optimizer::step_in_parts() {
  Tensors parts, wholes;
  fused([&] {
    Tensors part_of_entry(entries_.size());
    for (const Entry& entry : entries_) {
      const Tensor gradient = entry.parameter.grad();
      if (!gradient.defined()) {
        continue;
      }
      Tensor& part = part_of_entry[entry.owner];
      if (entry.repeat == 0) {
        part = parts.emplace_back(partition_->part_of(entry.parameter).clone());
        wholes.push_back(entry.parameter);
      }
      step(entries_[entry.owner], entry.repeat, part,
           partition_->part_of(gradient));
    }
  });
  partition_->join(parts, wholes);
}

void Optimizer::step(Entry& entry, int64_t repeat, const Tensor& parameter,
                     const Tensor& gradient) const {
  if (!gradient.defined()) {
    return;
  }
  const int64_t steps = entry.steps();
  if (steps == 0) {
    *entry.count = 0;
    entry.averages.assign(averages_.size(), Tensor());
  }
  int64_t counted = steps;
  update_({{&parameter, 1},
           {&gradient, 1},
           entry.averages,
           {&counted, 1},
           groups_->groups[entry.group].options,
           /*is_first=*/steps == repeat});
  *entry.count = steps + 1;
  if (storage_of(parameter)->pending()) {
    internal::current_recorder()->undo_if_lost(
        storage_of(parameter), [count = entry.count] { --*count; });
  }
}

bool Optimizer::needs(const Average& average, const Group& group) const {
  return average.option == nullptr ||
         group.options[groups().place_of(average.option)] != 0;
}

int64_t Optimizer::Entry::steps() const {
  const auto is_lost = [](const Tensor& average) {
    return average.defined() && storage_of(average)->failed();
  };
  return std::ranges::any_of(averages, is_lost) ? 0 : *count;
}

double Optimizer::option(std::string_view key, size_t group) const {
  return group_at(group).options[groups().place_of(key)];
}

void Optimizer::set_option(std::string_view key, double value) {
  for (size_t group = 0; group < group_count(); ++group) {
    set_option(group, key, value);
  }
}

void Optimizer::set_option(size_t group, std::string_view key, double value) {
  groups().set(group_at(group), key, value);
}

internal::ParamGroups& Optimizer::groups() const {
  if (groups_ == nullptr) {
    fail("this optimizer has been moved from");
  }
  return *groups_;
}

Optimizer::Group& Optimizer::group_at(size_t group) const {
  if (group >= group_count()) {
    fail(groups().name, ": group ", group, " is out of range for ",
         group_count(), " groups");
  }
  return groups().groups[group];
}

}  // namespace tandem::optim
