#include "nn/module.h"

#include <algorithm>
#include <set>

#include "autograd/factories.h"
#include "autograd/grad_mode.h"
#include "autograd/tape/tensor_impl.h"
#include "nn/module_access.h"
#include "tensor/fail.h"

void tandem::internal::check_position(const char* container, size_t index,
                                      size_t size) {
  if (index >= size) {
    fail(container, ": index ", index, " is out of range for ", size,
         " layers");
  }
}

namespace tandem::nn {

namespace {

using internal::fail;

// Adapts `state` to old PyTorch checkpoints, which may use `other_key`, lack
// num_batches_tracked, or store a 0-d tensor with shape [1].
void upgrade_legacy_entry(StateDict& state, const std::string& key,
                          const std::string& other_key, const Tensor& own) {
  if (!other_key.empty() && !state.contains(key) && state.contains(other_key)) {
    state[key] = state.extract(other_key).mapped();
  }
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

void check_loadable(const std::string& key, const Tensor& own,
                    const Tensor& value, bool assigns) {
  internal::array_of(value).storage()->check_access(/*reads=*/true);
  if (assigns && own.requires_grad() && !internal::is_floating(value.dtype())) {
    fail("load_state_dict: ", key, " requires grad, so it cannot be assigned ",
         value.dtype());
  }
  if (!assigns && own.device().is_meta() != value.device().is_meta()) {
    fail("load_state_dict: ", key, " cannot be copied from ", value.device(),
         " to ", own.device(),
         own.device().is_meta() ? "; pass {.assign = true}" : "");
  }
}

template <class T>
std::vector<T> without_names(std::vector<std::pair<std::string, T>> named) {
  std::vector<T> result;
  result.reserve(named.size());
  for (auto& [name, item] : named) {
    result.push_back(std::move(item));
  }
  return result;
}

}  // namespace

Module::Module() { internal::note_parentless(*this); }

Module::Module(Module&& other) noexcept
    : children_(std::move(other.children_)),
      retired_(std::move(other.retired_)),
      extra_repr_(std::move(other.extra_repr_)),
      constructor_(std::exchange(other.constructor_, {})),
      training_(other.training_) {
  other.find_members();  // The derived class's members have not moved yet.
  entries_ = std::move(other.entries_);
  other.lost_tensors_ = !entries_.empty() || !children_.empty();
  for (const auto& [name, child] : children_) {
    child->parent_module_ = this;
  }
  for (const auto& child : retired_) {
    child->parent_module_ = this;
  }
  internal::note_parentless(*this);
}

Module::~Module() { internal::forget_parentless(*this); }

std::vector<Tensor> Module::parameters() const {
  return without_names(named_parameters());
}
std::vector<Tensor> Module::buffers() const {
  return without_names(named_buffers());
}
std::vector<Module*> Module::children() const {
  return without_names(named_children());
}
std::vector<Module*> Module::modules() const {
  return without_names(named_modules());
}

NamedModules Module::named_children() const {
  NamedModules result;
  for (const auto& [name, child] : children_) {
    result.emplace_back(name, child.get());
  }
  return result;
}

// As with a Tensor, `const` does not reach what a module holds.
NamedModules Module::named_modules() const {
  NamedModules result{{"", const_cast<Module*>(this)}};
  for (const auto& [name, child] : children_) {
    for (const auto& [path, module] : child->named_modules()) {
      result.emplace_back(
          path.empty() ? name : internal::concat(name, '.', path), module);
    }
  }
  return result;
}

Module& Module::get_submodule(const std::string& path) const {
  for (const auto& [name, module] : named_modules()) {
    if (name == path) {
      return *module;
    }
  }
  fail("get_submodule: there is no module named \"", path, "\"");
}

Tensor Module::get_parameter(const std::string& path) const {
  check_members();
  for (Entry& entry : entries_) {
    if (entry.is_parameter && entry.name == path && held_by(entry).defined()) {
      return held_by(entry);
    }
  }
  for (const Entry& entry : all_entries()) {
    if (entry.is_parameter && entry.name == path) {
      return entry.tensor;
    }
  }
  fail("get_parameter: there is no parameter named \"", path, "\"");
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
    if (entry.is_persistent) {
      state[entry.name] = entry.tensor.detach();
    }
  }
  return state;
}

IncompatibleKeys Module::load_state_dict(const StateDict& state,
                                         LoadOptions options) {
  std::vector<Entry> entries = all_entries();
  std::set<const internal::Storage*> memory;
  for (const Entry& entry : entries) {
    memory.insert(internal::array_of(entry.tensor).storage().get());
  }
  std::erase_if(entries,
                [](const Entry& entry) { return !entry.is_persistent; });
  StateDict values = state;
  for (const Entry& entry : entries) {
    upgrade_legacy_entry(values, entry.name, entry.other_name, entry.tensor);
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
  IncompatibleKeys keys = internal::compare_keys(own, values);
  IncompatibleKeys refused = options.strict ? keys : IncompatibleKeys();
  refused.mismatched_keys = options.ignore_mismatched_sizes
                                ? std::vector<std::string>()
                                : keys.mismatched_keys;
  internal::refuse_keys("module", refused, own, values);

  // All that can fail comes before the first write. A value that may share
  // memory with this module is cloned, since an earlier write could change it.
  const NoGradGuard no_grad;
  std::vector<std::pair<const Entry*, Tensor>> loads;
  for (const Entry& entry : entries) {
    if (const auto found = values.find(entry.name);
        found != values.end() && found->second.defined() &&
        found->second.shape() == entry.tensor.shape()) {
      const Tensor value = found->second.detach();
      check_loadable(entry.name, entry.tensor, value, options.assign);
      const internal::Storage& storage = *internal::array_of(value).storage();
      const bool may_alias = memory.contains(&storage) || storage.is_shared();
      loads.emplace_back(&entry,
                         may_alias && !options.assign ? value.clone() : value);
    }
  }
  for (const auto& [entry, value] : loads) {
    if (options.assign) {
      set_data(*entry, value);
      entry->tensor.set_grad(Tensor());
    } else {
      entry->tensor.copy_(value);
    }
  }
  return keys;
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
  for (Module* member : internal::member_modules(*this)) {
    member->train(training);
  }
}

// zero_grad() calls this every step, so unlike parameters() it builds no list.
template <class Visit>
void Module::for_each_parameter(const Visit& visit) {
  check_members();
  for (Entry& entry : entries_) {
    if (entry.is_parameter && held_by(entry).defined()) {
      visit(held_by(entry));
    }
  }
  for (const auto& [name, child] : children_) {
    child->for_each_parameter(visit);
  }
}

void Module::zero_grad() {
  for_each_parameter([](const Tensor& x) { x.set_grad(Tensor()); });
}

void Module::requires_grad_(bool requires_grad) {
  for_each_parameter([&](const Tensor& x) { x.requires_grad_(requires_grad); });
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
      set_data(entry, converted);
      if (tensor.is_leaf() && tensor.grad().defined()) {
        tensor.set_grad(conversion(tensor.grad()));
      }
    }
  }
}

void Module::to_empty(Device device) {
  convert([&](const Tensor& x) { return empty_like(x, {.device = device}); });
}

// The entry stays the same Tensor, but for a buffer with a history, whose graph
// must stay intact.
void Module::set_data(const Entry& entry, const Tensor& data) {
  if (entry.tensor.is_leaf()) {
    internal::replace_data(entry.tensor, data);
  } else {
    internal::ModuleAccess::replace("Module", *this, entry.name, data, false);
  }
}

Module& Module::adopt_child(const std::string& name,
                            std::unique_ptr<Module> child) {
  claim_name(name);
  take_in(*child);
  return *children_.emplace_back(name, std::move(child)).second;
}

Module& Module::take_in(Module& child) {
  child.note_first_bytes();
  child.parent_module_ = this;
  internal::forget_parentless(child);
  return child;
}

Tensor Module::operator()(const Tensor& input) const {
  auto& self = const_cast<Module&>(*this);
  if (concrete_.call != nullptr && !successor_) {
    return concrete_.call(self, input);
  }
  if (dynamic_cast<const Layer*>(this) == nullptr) {
    refuse_if_replaced();
    fail(internal::ModuleAccess::type_name(*this),
         " is neither a Layer nor a child that maps one tensor to one tensor, "
         "so call its forward()");
  }
  return call_layer(self, input);
}

std::vector<Module::Entry> Module::all_entries() const {
  std::vector<Entry> all = own_entries();
  for (const auto& [name, child] : children_) {
    for (Entry& entry : child->all_entries()) {
      entry.name.insert(0, name + '.');
      if (!entry.other_name.empty()) {
        entry.other_name.insert(0, name + '.');
      }
      all.push_back(std::move(entry));
    }
  }
  refuse_unadded_members(all);
  return all;
}

}  // namespace tandem::nn
