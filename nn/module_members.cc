// Keeps a module's registered tensors and the C++ members that hold them in
// step.
#include <algorithm>

#include "autograd/tape/tensor_impl.h"
#include "nn/module_access.h"
#include "tensor/fail.h"
#include "tensor/warnings.h"

namespace tandem {
namespace {

using internal::concat;
using internal::fail;

bool is_only_handle(const Tensor& tensor) {
  return internal::TensorAccess::pointer(tensor).use_count() == 1;
}

}  // namespace

void nn::Module::add_member(const TensorMember& member, const Tensor& tensor) {
  if (tensor.defined()) {
    member.is_parameter ? add_parameter(member.key, tensor)
                        : add_buffer(member.key, tensor);
  }
  this->*member.pointer = tensor;
  tensor_members_.push_back(member);
}

void nn::Module::warn_if_reassigned() const {
  for (const TensorMember& member : tensor_members_) {
    const Tensor& tensor = this->*member.pointer;
    // A subclass may register a tensor under the name of a member that the
    // layer left undefined, and it then keeps a handle of its own.
    const bool registered =
        std::ranges::any_of(entries_, [&](const Entry& entry) {
          return tensor.defined()
                     ? entry.tensor.is_same(tensor)
                     : entry.name == member.key && is_only_handle(entry.tensor);
        });
    if (registered != tensor.defined()) {
      const std::string layer = internal::ModuleAccess::type_name(*this);
      internal::warn(
          concat(layer, ": assigned ", member.name),
          concat(layer, ": its ", member.name,
                 " was assigned but not registered, ",
                 "so parameters() and state_dict() do not follow it; set ",
                 "values with copy_(), and tie weights with set_parameter()"));
    }
  }
}

void nn::Module::set_parameter(const std::string& path, const Tensor& tensor) {
  if (!tensor.defined() || !tensor.is_leaf() ||
      !internal::is_floating(tensor.dtype())) {
    fail("set_parameter: the tensor for \"", path,
         !tensor.defined()  ? "\" is undefined"
         : tensor.is_leaf() ? "\" is not floating-point"
                            : "\" has a history; detach() it");
  }
  const bool is_new = !internal::impl(tensor).is_parameter;
  internal::ModuleAccess::replace("set_parameter", *this, path, tensor, true);
  if (is_new) {
    tensor.requires_grad_();
  }
}

void nn::Module::rename(const std::string& from, const std::string& to) {
  check_name(to);
  const auto entry = std::ranges::find(entries_, from, &Entry::name);
  if (entry == entries_.end()) {
    fail("Module: there is no tensor named \"", from, "\"");
  }
  if (const auto member =
          std::ranges::find(tensor_members_, from, &TensorMember::key);
      member != tensor_members_.end()) {
    member->key = to;
  }
  entry->name = to;
}

namespace internal {

void ModuleAccess::replace(const char* op, Module& module,
                           const std::string& path, const Tensor& tensor,
                           bool is_parameter) {
  Module* owner = &module;
  std::string key = path;
  for (const auto& [name, candidate] : module.named_modules()) {
    if (path.starts_with(name + '.')) {  // The last of these is the deepest.
      owner = candidate;
      key = path.substr(name.size() + 1);
    }
  }
  const auto find = [&](auto& list, auto name) {
    const auto found = std::ranges::find(list, key, name);
    return found != list.end() && found->is_parameter == is_parameter ? &*found
                                                                      : nullptr;
  };
  Module::Entry* entry = find(owner->entries_, &Module::Entry::name);
  const Module::TensorMember* member =
      find(owner->tensor_members_, &Module::TensorMember::key);
  if (entry == nullptr && member == nullptr) {
    fail(op, ": there is no ", is_parameter ? "parameter" : "buffer",
         " named \"", path, "\"");
  }
  if (member == nullptr && !owner->looks_tensors_up() &&
      !entry->tensor.is_same(tensor) && !is_only_handle(entry->tensor)) {
    fail(op, ": \"", path, "\" cannot be replaced, since a member of ",
         type_name(*owner),
         " or an optimizer still holds it; register it as add_parameter(name, "
         "&Class::member, tensor)");
  }
  impl(tensor).is_parameter |= is_parameter;
  if (entry != nullptr) {
    entry->tensor = tensor;
  } else {
    owner->entries_.push_back({key, tensor, is_parameter});
  }
  if (member != nullptr) {
    owner->*member->pointer = tensor;
  }
}

void ModuleAccess::move_entry(Module& module, const std::string& from,
                              const std::string& to,
                              const std::string& former) {
  const auto entry =
      std::ranges::find(module.entries_, from, &Module::Entry::name);
  if (entry == module.entries_.end()) {
    fail("Module: there is no tensor named \"", from, "\"");
  }
  for (Module::TensorMember& member : module.tensor_members_) {
    member.key = member.key == from ? to : member.key;
  }
  entry->name = to;
  entry->former_name = former;
  std::rotate(entry, entry + 1, module.entries_.end());
}

void ModuleAccess::remove_entry(Module& module, const std::string& key) {
  std::erase_if(module.entries_,
                [&](const Module::Entry& entry) { return entry.name == key; });
  const auto member = std::ranges::find(module.tensor_members_, key,
                                        &Module::TensorMember::key);
  if (member != module.tensor_members_.end()) {
    module.*member->pointer = Tensor();
    module.tensor_members_.erase(member);
  }
}

}  // namespace internal
}  // namespace tandem
