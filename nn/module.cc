#include "nn/module.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "autograd/grad_mode.h"
#include "autograd/tensor_impl.h"
#include "tensor/fail.h"

namespace tandem::nn {

using internal::concat;
using internal::fail;

std::vector<Tensor> Module::parameters() const {
  std::vector<Tensor> result;
  absl::flat_hash_set<const internal::TensorImpl*> seen;
  for (const Entry& entry : all_entries()) {
    if (entry.is_parameter &&
        seen.insert(&internal::impl(entry.tensor)).second) {
      result.push_back(entry.tensor);
    }
  }
  return result;
}

StateDict Module::state_dict() const {
  StateDict state;
  for (const Entry& entry : all_entries()) {
    state[entry.name] = entry.tensor.detach();
  }
  return state;
}

void Module::load_state_dict(const StateDict& state) {
  const StateDict own = state_dict();
  std::string problems;
  for (const auto& [name, tensor] : own) {
    const auto given = state.find(name);
    if (given == state.end() || !given->second.defined()) {
      problems += concat("\n  missing: ", name);
    } else if (given->second.shape() != tensor.shape()) {
      problems +=
          concat("\n  wrong shape: ", name, " is ", given->second.shape(),
                 " but the module's is ", tensor.shape());
    }
  }
  for (const auto& [name, tensor] : state) {
    if (!own.contains(name)) {
      problems += concat("\n  unexpected: ", name);
    }
  }
  if (!problems.empty()) {
    fail("load_state_dict: the keys do not fit this module", problems);
  }
  const NoGradGuard no_grad;
  for (const auto& [name, tensor] : own) {
    tensor.copy_(state.at(name));
  }
}

void Module::train(bool training) {
  training_ = training;
  for (const auto& [name, child] : children_) {
    child->train(training);
  }
}

void Module::zero_grad() {
  for (const Tensor& parameter : parameters()) {
    parameter.set_grad(Tensor());
  }
}

void Module::requires_grad_(bool requires_grad) {
  for (const Tensor& parameter : parameters()) {
    parameter.requires_grad_(requires_grad);
  }
}

void Module::to(Device device) {
  convert([&](const Tensor& tensor) { return tensor.to(device); });
}

void Module::to(DType dtype) {
  if (!internal::is_floating(dtype)) {
    fail("Module::to: parameters must stay floating-point, not ", dtype);
  }
  convert([&](const Tensor& tensor) {
    return internal::is_floating(tensor.dtype()) ? tensor.to(dtype) : tensor;
  });
}

void Module::convert(const std::function<Tensor(const Tensor&)>& conversion) {
  const NoGradGuard no_grad;
  for (const Entry& entry : all_entries()) {
    const Tensor& tensor = entry.tensor;
    if (const Tensor converted = conversion(tensor);
        !converted.is_same(tensor)) {
      internal::replace_data(tensor, converted);
      tensor.set_grad(tensor.grad().defined() ? conversion(tensor.grad())
                                              : Tensor());
    }
  }
}

Tensor Module::add_parameter(const std::string& name, Tensor tensor) {
  check_name(name);
  if (!tensor.defined() || !tensor.is_leaf()) {
    fail(
        "add_parameter: \"", name,
        tensor.defined() ? "\" has a history; detach() it" : "\" is undefined");
  }
  entries_.push_back({name, tensor.requires_grad_(), true});
  return tensor;
}

Tensor Module::add_buffer(const std::string& name, Tensor tensor) {
  check_name(name);
  if (!tensor.defined()) {
    fail("add_buffer: \"", name, "\" is undefined");
  }
  entries_.push_back({name, tensor, false});
  return tensor;
}

void Module::check_name(const std::string& name) const {
  if (name.empty() || name.find('.') != std::string::npos) {
    fail("Module: the name \"", name, "\" must not be empty or contain a dot");
  }
  if (std::ranges::count(entries_, name, &Entry::name) > 0 ||
      std::ranges::any_of(
          children_, [&](const auto& child) { return child.first == name; })) {
    fail("Module: the name \"", name, "\" is taken");
  }
}

std::vector<Module::Entry> Module::all_entries() const {
  std::vector<Entry> all = entries_;
  for (const auto& [name, child] : children_) {
    for (Entry& entry : child->all_entries()) {
      entry.name.insert(0, name + '.');
      all.push_back(std::move(entry));
    }
  }
  return all;
}

}  // namespace tandem::nn
