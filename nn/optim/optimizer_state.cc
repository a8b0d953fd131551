// Saves and loads an optimizer's state, which may also be PyTorch's.
#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "autograd/factories.h"
#include "autograd/grad_mode.h"
#include "autograd/precision.h"
#include "nn/optim/optimizer.h"
#include "nn/optim/partition.h"
#include "nn/optim/stored_numbers.h"
#include "tensor/fail.h"

namespace tandem::optim {
namespace {

using internal::fail;

constexpr const char* kScheduleValues[] = {"initial_lr", "max_lr", "min_lr",
                                           "max_momentum", "base_momentum"};
// PyTorch's options that only choose among its implementations.
constexpr const char* kWithoutEffect[] = {"foreach", "fused", "capturable",
                                          "differentiable"};

std::string group_prefix(size_t group) {
  return absl::StrCat("param_groups.", group, ".");
}

std::string state_key(int64_t parameter, const std::string& name) {
  return absl::StrCat("state.", parameter, ".", name);
}

Tensor zero_average(const Tensor& parameter, bool is_one_number) {
  const DType dtype = widened(parameter.dtype());
  return is_one_number ? parameter.new_zeros({}, {dtype})
                       : zeros_like(parameter, {dtype});
}

}  // namespace

StateDict Optimizer::state_dict() const {
  StateDict state;
  for (size_t g = 0; g < group_count(); ++g) {
    const Group& group = group_at(g);
    internal::Numbers numbers = group.schedule_values;
    for (size_t k = 0; k < group.options.size(); ++k) {
      numbers[groups().options[k].key] = group.options[k];
    }
    internal::store_numbers(state, group_prefix(g), numbers);
  }
  Tensors parts, wholes;
  for (size_t i = 0; i < entries_.size(); ++i) {
    const Entry& entry = entries_[entries_[i].owner];
    const int64_t steps = entry.steps();
    state[state_key(i, "step")] = tensor(std::vector{steps}, {});
    for (size_t k = 0; steps > 0 && k < averages_.size(); ++k) {
      if (const Tensor& average = entry.averages[k]; average.defined()) {
        Tensor& stored = state[state_key(i, averages_[k].name)] = average;
        if (partition_ != nullptr && !averages_[k].is_one_number) {
          // A GPU may have no room for it.
          stored =
              empty(entry.parameter.shape(), {average.dtype(), Device::cpu()});
          parts.push_back(average);
          wholes.push_back(stored);
        }
      } else if (needs(averages_[k], group_at(entry.group))) {
        state[state_key(i, averages_[k].name)] =
            zero_average(entry.parameter, averages_[k].is_one_number);
      }
    }
  }
  if (partition_ != nullptr) {
    partition_->join(parts, wholes);
  }
  return state;
}

void Optimizer::split_state(
    std::shared_ptr<const internal::Partition> partition) {
  const StateDict whole = state_dict();
  partition_ = std::move(partition);
  load_state_dict(whole);
}

// The groups' options. PyTorch's state also lists the number under which it
// stores each parameter, and those go into `numbers`.
std::vector<Optimizer::Group> Optimizer::stored_groups(
    const StateDict& state, std::vector<int64_t>& numbers) const {
  const internal::ParamGroups& own = groups();
  std::vector<Group> loaded = own.groups;
  if (strip_prefix(state, "param_groups.").empty()) {
    return loaded;
  }
  if (state.contains(group_prefix(loaded.size()) + "lr")) {
    fail(own.name, ": the state has more groups than this optimizer's ",
         loaded.size());
  }
  size_t first = 0;  // The group's first entry.
  for (size_t g = 0; g < loaded.size(); ++g) {
    const std::string prefix = group_prefix(g);
    internal::StoredNumbers stored(own.name, strip_prefix(state, prefix),
                                   prefix);
    Group& group = loaded[g];
    own.set(group, "lr", stored.take("lr"));
    for (const Option& option : own.options) {
      if (stored.contains(option.key)) {
        own.set(group, option.key, stored.take(option.key));
      }
    }

    internal::Numbers schedule_values;
    for (const char* key : kScheduleValues) {
      if (stored.contains(key)) {
        schedule_values[key] = own.checked({key, stored.take(key)});
      }
    }
    // OneCycleLR's bounds go together, and a state may have none of them.
    if (schedule_values.contains("max_lr") ||
        !group.schedule_values.contains("max_lr")) {
      group.schedule_values = std::move(schedule_values);
    }

    const size_t size = std::ranges::count(entries_, g, &Entry::group);
    const std::vector<double> listed = stored.take_list("params");
    if (!listed.empty() && listed.size() != size) {
      fail(own.name, ": group ", g, " of the state has ", listed.size(),
           " parameters, but this optimizer's has ", size);
    }
    for (size_t i = 0; i < listed.size(); ++i) {
      numbers[first + i] =
          internal::as_whole(own.name, prefix + "params", listed[i]);
    }
    first += size;

    for (const char* key : kWithoutEffect) {
      stored.ignore(key);
    }
    stored.refuse_the_rest();
  }
  return loaded;
}

// In a checkpoint that stores no options, a SpectralNorm's weight comes before
// its bias, where parameters() lists it after. Their ranks differ, so the
// averages show where that is.
void Optimizer::undo_old_order(const StateDict& state,
                               std::vector<int64_t>& numbers) const {
  const auto has_shape_of = [&](size_t stored, size_t own) {
    return std::ranges::any_of(averages_, [&](const Average& average) {
      const auto found = state.find(state_key(stored, average.name));
      return found != state.end() && found->second.defined() &&
             found->second.shape() == entries_[own].parameter.shape();
    });
  };
  for (size_t i = 0; i + 1 < entries_.size(); ++i) {
    if (entries_[i].parameter.dim() == 1 &&
        entries_[i + 1].parameter.dim() > 1 &&
        (has_shape_of(i, i + 1) || has_shape_of(i + 1, i))) {
      std::swap(numbers[i], numbers[i + 1]);
    }
  }
}

void Optimizer::load_state_dict(const StateDict& state) {
  std::vector<int64_t> numbers(entries_.size());  // Of each entry, in `state`.
  std::iota(numbers.begin(), numbers.end(), 0);
  std::vector<Group> loaded = stored_groups(state, numbers);
  // PyTorch leaves out a parameter that has made no step, and its SGD counts
  // none.
  const bool is_pytorchs =
      state.contains("param_groups.0.params.0") ||
      (!state.empty() && !state.contains("param_groups.0.lr"));
  const bool counts_steps = std::ranges::any_of(
      averages_,
      [](const Average& average) { return average.option == nullptr; });
  if (!is_pytorchs && !state.contains("param_groups.0.weight_decay")) {
    undo_old_order(state, numbers);
  }

  std::vector<Entry> entries = entries_;
  StateDict expected;
  for (size_t g = 0; g < loaded.size(); ++g) {
    for (const auto& [key, value] : strip_prefix(state, group_prefix(g))) {
      expected[group_prefix(g) + key] = value;
    }
  }
  const Tensor one_number = zeros({});
  for (size_t i = 0; i < entries.size(); ++i) {
    const std::string prefix = state_key(numbers[i], "");
    const StateDict stored = strip_prefix(state, prefix);
    int64_t steps = stored.empty() ? 0 : 1;
    if (stored.contains("step")) {
      steps = internal::StoredNumbers(groups().name,
                                      {{"step", stored.at("step")}}, prefix)
                  .take_count("step");
    }
    if (stored.contains("step") || !is_pytorchs ||
        (steps > 0 && counts_steps)) {
      expected[prefix + "step"] = one_number;
    }
    entries[i].count = std::make_shared<int64_t>(steps);
    for (const Average& average : averages_) {
      if (stored.contains(average.name) ||
          (steps > 0 && needs(average, loaded[entries[i].group]))) {
        expected[prefix + average.name] =
            average.is_one_number ? one_number : entries[i].parameter;
      }
    }
  }
  internal::require_fit("optimizer", expected, state);

  const NoGradGuard no_grad;
  for (size_t i = 0; i < entries.size(); ++i) {
    Entry& entry = entries[i];
    const bool has_state = *entry.count > 0 && entry.owner == i;
    entry.averages.assign(has_state ? averages_.size() : 0, Tensor());
    for (size_t k = 0; k < entry.averages.size(); ++k) {
      if (const auto found =
              state.find(state_key(numbers[i], averages_[k].name));
          found != state.end()) {
        const bool is_one_number = averages_[k].is_one_number;
        const auto own = [&](const Tensor& whole) {
          return partition_ == nullptr || is_one_number
                     ? whole
                     : partition_->part_of(whole);
        };
        entry.averages[k] = zero_average(own(entry.parameter), is_one_number)
                                .copy_(own(found->second));
      }
    }
  }
  groups().groups = std::move(loaded);
  entries_ = std::move(entries);
  groups().has_stepped |= std::ranges::any_of(
      entries_, [](const Entry& entry) { return entry.steps() > 0; });
}

}  // namespace tandem::optim
