#include "nn/module.h"

#include <algorithm>
#include <set>

#include "autograd/grad_mode.h"
#include "autograd/tape/tensor_impl.h"
#include "tensor/fail.h"
#include "tensor/warnings.h"

void tandem::internal::check_position(const char* container, size_t index,
                                      size_t size) {
  if (index >= size) {
    fail(container, ": index ", index, " is out of range for ", size,
         " layers");
  }
}

void tandem::internal::check_members(
    const nn::Module& module, const char* layer,
    std::initializer_list<std::pair<const char*, const Tensor*>> members) {
  for (const auto& [name, tensor] : members) {
    // A subclass may register a tensor under the name of a member that the
    // layer left undefined, and it then keeps a handle of its own.
    const bool registered = std::ranges::any_of(
        module.entries_, [&](const nn::Module::Entry& entry) {
          return tensor->defined()
                     ? entry.tensor.is_same(*tensor)
                     : entry.name == name &&
                           TensorAccess::pointer(entry.tensor).use_count() == 1;
        });
    if (registered != tensor->defined()) {
      warn(concat(layer, ": assigned ", name),
           concat(layer, ": its ", name, " was assigned but not registered, ",
                  "so parameters() and state_dict() do not follow it; set ",
                  "values with copy_(), and tie weights with Linear(weight)"));
    }
  }
}

namespace tandem::nn {

namespace {

using internal::fail;

// Files from early versions of PyTorch, which had no 0-d tensors and did not
// count batches, are still about, and so are models converted from them.
void make_up_for_age(StateDict& state, const std::string& key,
                     const Tensor& own) {
  const auto found = state.find(key);
  if (found == state.end()) {
    if (key.substr(key.rfind('.') + 1) == "num_batches_tracked") {
      state[key] = own;
    }
  } else if (own.dim() == 0 && found->second.defined() &&
             found->second.shape() == Shape{1}) {
    found->second = found->second[0];
  }
}

}  // namespace

std::vector<Tensor> Module::parameters() const {
  std::vector<Tensor> result;
  for (auto& [name, parameter] : named_parameters()) {
    result.push_back(std::move(parameter));
  }
  return result;
}

NamedTensors Module::named_parameters() const { return distinct(true); }
NamedTensors Module::named_buffers() const { return distinct(false); }

NamedTensors Module::distinct(bool parameters) const {
  NamedTensors result;
  std::set<const internal::TensorImpl*> seen;
  for (Entry& entry : all_entries()) {
    if (entry.is_parameter == parameters &&
        seen.insert(&internal::impl(entry.tensor)).second) {
      result.emplace_back(std::move(entry.name), std::move(entry.tensor));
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

IncompatibleKeys Module::load_state_dict(const StateDict& state,
                                         LoadOptions options) {
  const std::vector<Entry> entries = all_entries();
  StateDict values = state;
  for (const Entry& entry : entries) {
    make_up_for_age(values, entry.name, entry.tensor);
  }
  std::set<const internal::TensorImpl*> given;
  for (const Entry& entry : entries) {
    if (values.contains(entry.name)) {
      given.insert(&internal::impl(entry.tensor));
    }
  }
  StateDict own;
  for (const Entry& entry : entries) {
    if (values.contains(entry.name) ||
        !given.contains(&internal::impl(entry.tensor))) {
      own[entry.name] = entry.tensor;
    }
  }
  if (options.strict) {
    internal::require_fit("module", own, values);
  }

  // All is read before anything is written, since reading can fail, and since
  // `state` may share memory with this module.
  const NoGradGuard no_grad;
  std::vector<std::pair<Tensor, Tensor>> copies;
  for (const auto& [name, tensor] : own) {
    if (const auto found = values.find(name);
        found != values.end() && found->second.defined() &&
        found->second.shape() == tensor.shape()) {
      copies.emplace_back(tensor, found->second.clone());
    }
  }
  for (const auto& [tensor, copy] : copies) {
    tensor.copy_(copy);
  }
  return internal::compare_keys(own, values);
}

void Module::apply(const std::function<void(Module&)>& visit) {
  for (const auto& [name, child] : children_) {
    child->apply(visit);
  }
  visit(*this);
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

void Module::rename(const std::string& from, const std::string& to) {
  check_name(to);
  const auto entry = std::ranges::find(entries_, from, &Entry::name);
  if (entry == entries_.end()) {
    fail("Module: there is no tensor named \"", from, "\"");
  }
  entry->name = to;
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
  warn_if_reassigned();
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
