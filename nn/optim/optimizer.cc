#include "nn/optim/optimizer.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "autograd/factories.h"
#include "autograd/grad_mode.h"
#include "autograd/ops.h"
#include "autograd/ops/precision.h"
#include "autograd/tape/tensor_impl.h"
#include "compiler/run/run_fused.h"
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

Optimizer::Optimizer(const char* name, std::vector<Tensor> parameters,
                     double lr, double weight_decay,
                     std::vector<Option> options, std::vector<Average> averages)
    : groups_(std::make_shared<internal::ParamGroups>(
          internal::ParamGroups{name, std::move(options)})),
      default_lr_(lr),
      default_weight_decay_(weight_decay),
      averages_(std::move(averages)) {
  if (parameters.empty()) {
    fail(name, ": the list of parameters is empty");
  }
  add_param_group({std::move(parameters)});
}

Optimizer::Optimizer(const char* name, std::vector<Tensor> parameters,
                     double lr, double weight_decay,
                     const std::vector<std::string>& averages)
    : Optimizer(name, std::move(parameters), lr, weight_decay, {}, {}) {
  for (const std::string& average : averages) {
    averages_.push_back({average});
  }
}

void Optimizer::add_param_group(const ParamGroup& group) {
  const char* name = groups().name;
  std::map<const internal::TensorImpl*, size_t> owners;  // Of this group.
  std::vector<Entry> added;
  for (size_t i = 0; i < group.params.size(); ++i) {
    const Tensor& parameter = group.params[i];
    if (!parameter.defined() || !parameter.is_leaf()) {
      fail(name, ": parameter ", i,
           parameter.defined() ? " is not a leaf" : " is undefined");
    }
    const size_t place = entries_.size() + i;
    const size_t owner =
        owners.emplace(&internal::impl(parameter), place).first->second;
    if (owners_.contains(&internal::impl(parameter))) {
      fail(name, ": parameter ", i, " of group ", group_count(),
           " is in an earlier group too");
    }
    if (owner != place) {
      internal::warn(
          absl::StrCat(name, ": duplicate parameters"),
          absl::StrCat(name, ": group ", group_count(),
                       " has duplicate parameters: ", owner - entries_.size(),
                       " and ", i,
                       " are one tensor, which each step will update twice"));
    }
    added.push_back({parameter, group_count(), owner});
  }
  Group numbers{not_negative("lr", group.lr.value_or(default_lr_)),
                not_negative("weight_decay", group.weight_decay.value_or(
                                                 default_weight_decay_))};
  for (const Option& option : groups().options) {
    numbers.options.push_back(groups().checked(option));
  }
  groups().groups.push_back(std::move(numbers));
  entries_.insert(entries_.end(), added.begin(), added.end());
  owners_.merge(owners);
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
  groups().has_stepped = true;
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
    *entry.count = 0;
    entry.averages.assign(averages_.size(), Tensor());
  }
  const Group& group = groups_->groups[entry.group];
  const DType dtype = internal::widened(parameter.dtype());
  for (size_t k = 0; k < averages_.size(); ++k) {
    Tensor& average = entry.averages[k];
    if (!average.defined()) {
      average = needs(averages_[k], group) ? zeros_like(parameter, {dtype})
                                           : Tensor();
    } else if (average.device() != parameter.device() ||
               average.dtype() != dtype) {  // The module moved.
      const internal::RecorderScope mode =
          at_once_if_ready(*storage_of(average));
      average = average.to(parameter.device()).to(dtype);
    }
  }
  const auto update_with = [&](const Tensor& value, const Tensor& slope) {
    update({value, slope, group.lr, group.weight_decay, steps + 1,
            entry.averages, is_first, group.options});
  };
  if (dtype == parameter.dtype()) {
    update_with(parameter, gradient);
  } else {  // In a half type, eps and small squares would round to zero.
    const Tensor wide = parameter.to(dtype);
    update_with(wide, gradient.to(dtype));
    parameter.copy_(wide);
  }
  *entry.count = steps + 1;
  if (storage_of(parameter)->pending()) {
    internal::current_recorder()->undo_if_lost(
        storage_of(parameter), [count = entry.count] { --*count; });
  }
}

bool Optimizer::needs(const Average& average, const Group& group) const {
  return average.option == nullptr ||
         group.options[groups().place_of(average.option).value()] != 0;
}

int64_t Optimizer::Entry::steps() const {
  const auto is_lost = [](const Tensor& average) {
    return average.defined() && storage_of(average)->failed();
  };
  return std::ranges::any_of(averages, is_lost) ? 0 : *count;
}

Tensor Optimizer::Update::decayed_gradient() const {
  return weight_decay != 0 ? gradient + parameter * weight_decay : gradient;
}

double Optimizer::lr(size_t group) const { return group_at(group).lr; }

void Optimizer::set_lr(double lr) {
  for (size_t group = 0; group < group_count(); ++group) {
    set_lr(group, lr);
  }
}

void Optimizer::set_lr(size_t group, double lr) {
  group_at(group).lr = not_negative("lr", lr);
}

double Optimizer::not_negative(const char* option, double value) const {
  return groups().checked({option, value});
}

double Optimizer::below_one(const char* option, double value) const {
  return groups().checked({option, value, Option::kBelowOne});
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
