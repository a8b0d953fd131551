// Registers tensors, and tracks the C++ members that hold them. The member is
// authoritative: a module rereads it whenever it lists its tensors.
#include <algorithm>
#include <cstring>
#include <mutex>

#include "autograd/tape/tensor_impl.h"
#include "nn/module_access.h"
#include "tensor/fail.h"

namespace tandem {
namespace {

using internal::Bytes;
using internal::fail;
using internal::ModuleAccess;

// Guards every module's entries_, which const methods update.
std::mutex entries_mutex;

bool is_only_handle(const Tensor& tensor) {
  return internal::TensorAccess::pointer(tensor).use_count() == 1;
}

// Why a tensor cannot be a parameter, or null if it can.
const char* objection_to(const Tensor& tensor) {
  return !tensor.defined()                        ? "is undefined"
         : !tensor.is_leaf()                      ? "has a history; detach() it"
         : !internal::is_floating(tensor.dtype()) ? "is not floating-point"
                                                  : nullptr;
}

// Like nn.Parameter() in Python, except that a frozen parameter stays frozen.
void make_parameter(const Tensor& tensor) {
  if (!internal::impl(tensor).is_parameter) {
    tensor.requires_grad_();
    internal::impl(tensor).is_parameter = true;
  }
}

// Calls `visit` with each address in `object` that holds a handle of `tensor`.
template <class Visit>
void for_each_copy(Bytes object, const Tensor& tensor, Visit visit) {
  const void* handle = &tensor;
  for (size_t i = 0; i + sizeof tensor <= object.size(); i += alignof(Tensor)) {
    if (std::memcmp(&object[i], handle, sizeof tensor) == 0) {
      visit(&object[i]);
    }
  }
}

}  // namespace

internal::MemberSearch::~MemberSearch() {
  if (module == nullptr) {
    return;
  }
  for (nn::Module::Entry& entry : module->entries_) {
    if (entry.name == name && entry.clues) {
      module->find_member(entry, bytes_of(*module));
    }
  }
}

namespace nn {

Tensor Module::add_parameter(const std::string& name, const Tensor& tensor,
                             internal::MemberSearch&& search) {
  return add_tensor(name, tensor, true, search);
}

Tensor Module::add_buffer(const std::string& name, const Tensor& tensor,
                          BufferOptions options,
                          internal::MemberSearch&& search) {
  Tensor member = add_tensor(name, tensor, false, search);
  entries_.back().is_persistent = options.persistent;
  return member;
}

Tensor Module::add_tensor(const std::string& name, const Tensor& tensor,
                          bool is_parameter, internal::MemberSearch& search) {
  if (!tensor.defined()) {
    fail(is_parameter ? "add_parameter" : "add_buffer", ": \"", name,
         "\" is undefined");
  }
  // The copy is elided, so this is the very member that the call initialises.
  Tensor result = tensor;
  internal::MemberClues clues{offset_of(&result), offset_of(&tensor)};
  for_each_copy(internal::bytes_of(*this), tensor, [&](const void* address) {
    clues.older.push_back(offset_of(address));
  });
  add_entry(name, tensor, is_parameter).clues = std::move(clues);
  search.module = this;
  search.name = name;
  return result;
}

void Module::add_member(const std::string& name, Tensor& member,
                        const Tensor& tensor, bool is_parameter) {
  add_entry(name, tensor, is_parameter).member = offset_of(&member);
  member = tensor;
}

Module::Entry& Module::add_entry(const std::string& name, const Tensor& tensor,
                                 bool is_parameter) {
  claim_name(name);
  if (is_parameter && tensor.defined()) {
    if (const char* objection = objection_to(tensor)) {
      fail("add_parameter: \"", name, "\" ", objection);
    }
    internal::impl(tensor.requires_grad_()).is_parameter = true;
  }
  members_are_checked_ = false;
  return entries_.emplace_back(Entry{name, tensor, is_parameter});
}

// Throws if `name` is invalid or taken. An undefined tensor gives its name up,
// so a subclass may add a bias that the layer has left out.
void Module::claim_name(const std::string& name) {
  if (name.empty() || name.find('.') != std::string::npos) {
    fail("Module: the name \"", name, "\" must not be empty or contain a dot");
  }
  const auto entry = std::ranges::find(entries_, name, &Entry::name);
  if ((entry != entries_.end() && held_by(*entry).defined()) ||
      std::ranges::any_of(
          children_, [&](const auto& child) { return child.first == name; })) {
    fail("Module: the name \"", name, "\" is taken");
  }
  if (entry != entries_.end()) {
    entries_.erase(entry);
  }
}

ptrdiff_t Module::offset_of(const void* address) const {
  return reinterpret_cast<intptr_t>(address) - reinterpret_cast<intptr_t>(this);
}

Tensor& Module::held_by(Entry& entry) const {
  auto* self = reinterpret_cast<std::byte*>(const_cast<Module*>(this));
  return entry.member ? *reinterpret_cast<Tensor*>(self + *entry.member)
                      : entry.tensor;
}

// Finds the member that holds the tensor. Tries `Tensor w = add_parameter()`
// first, then `w = add_parameter()`, then `add_parameter("w", w)`.
void Module::find_member(Entry& entry, Bytes object) const {
  const ptrdiff_t start = offset_of(object.data());
  const auto consider = [&](ptrdiff_t offset) {
    if (!entry.member && offset >= start &&
        offset < start + std::ssize(object) &&
        std::ranges::count(entries_, offset, &Entry::member) == 0) {
      entry.member = offset;
    }
  };
  consider(entry.clues->result);
  for_each_copy(object, entry.tensor, [&](const void* address) {
    if (std::ranges::count(entry.clues->older, offset_of(address)) == 0) {
      consider(offset_of(address));
    }
  });
  consider(entry.clues->argument);
  if (entry.member) {
    entry.clues.reset();
  }
}

// A final search for the members that MemberSearch missed: those assigned in a
// later statement, or while the class under construction was abstract.
void Module::find_members() const {
  const Bytes object = internal::bytes_of(*this);
  if (object.empty()) {
    return;
  }
  const std::lock_guard lock(entries_mutex);
  for (Entry& entry : entries_) {
    if (entry.clues) {
      find_member(entry, object);
      entry.clues.reset();
    } else if (entry.member >= offset_of(object.data()) + std::ssize(object)) {
      entry.member.reset();  // A move to a base class has sliced it off.
    }
  }
}

void Module::note_first_bytes() const {
  const Bytes object = internal::bytes_of(*this);
  const std::lock_guard lock(entries_mutex);
  if (first_bytes_.size() < object.size()) {
    first_bytes_.assign(object.begin(), object.end());
  }
}

std::vector<Module::Entry> Module::own_entries() const {
  refuse_if_replaced();
  find_members();
  note_first_bytes();
  const std::lock_guard lock(entries_mutex);
  std::vector<Entry> defined;
  for (Entry& entry : entries_) {
    const Tensor& tensor = held_by(entry);
    if (!tensor.is_same(entry.tensor)) {
      if (entry.is_parameter && tensor.defined()) {
        if (const char* objection = objection_to(tensor)) {
          fail(ModuleAccess::type_name(*this),
               ": the tensor that was assigned to the parameter \"", entry.name,
               "\" ", objection);
        }
        make_parameter(tensor);
      }
      entry.tensor = tensor;
    }
    if (tensor.defined()) {
      defined.push_back(entry);
    }
  }
  return defined;
}

// Throws if a member module has a tensor that is not among `listed`.
void Module::refuse_unadded_members(const std::vector<Entry>& listed) const {
  for (const Module* member : internal::member_modules(*this)) {
    for (const Entry& entry : member->all_entries()) {
      if (std::ranges::none_of(listed, [&](const Entry& other) {
            return other.tensor.is_same(entry.tensor);
          })) {
        const std::string type = ModuleAccess::type_name(*member);
        fail(ModuleAccess::type_name(*this), ": its member ", type, "(",
             member->extra_repr_,
             ") was never added, so it would not be trained or saved; declare "
             "it as `",
             type, "& name = add_module(\"name\", ", type,
             "(...))`, or hold it by pointer if it is no part of the model");
      }
    }
  }
}

void Module::check_members() const {
  refuse_if_replaced();
  if (!members_are_checked_) {
    find_members();
    note_first_bytes();
    if (!internal::member_modules(*this).empty()) {
      all_entries();
    }
    members_are_checked_ = true;
  }
  for (Entry& entry : entries_) {
    if (entry.is_parameter && entry.member) {
      if (const Tensor& tensor = held_by(entry);
          tensor.defined() && !internal::impl(tensor).is_parameter &&
          objection_to(tensor) == nullptr) {
        make_parameter(tensor);
      }
    }
  }
}

void Module::set_parameter(const std::string& path, const Tensor& tensor) {
  if (const char* objection = objection_to(tensor)) {
    fail("set_parameter: the tensor for \"", path, "\" ", objection);
  }
  ModuleAccess::replace("set_parameter", *this, path, tensor, true);
  make_parameter(tensor);
}

void Module::rename(const std::string& from, const std::string& to) {
  claim_name(to);
  ModuleAccess::entry(*this, from).name = to;
}

}  // namespace nn

namespace internal {

nn::Module::Entry& ModuleAccess::entry(Module& module, const std::string& key) {
  const auto found =
      std::ranges::find(module.entries_, key, &Module::Entry::name);
  if (found == module.entries_.end()) {
    fail("Module: there is no tensor named \"", key, "\"");
  }
  return *found;
}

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
  owner->find_members();
  const auto entry =
      std::ranges::find(owner->entries_, key, &Module::Entry::name);
  if (entry == owner->entries_.end() || entry->is_parameter != is_parameter) {
    fail(op, ": there is no ", is_parameter ? "parameter" : "buffer",
         " named \"", path, "\"");
  }
  if (!entry->member && !owner->looks_tensors_up() &&
      !entry->tensor.is_same(tensor) && !is_only_handle(entry->tensor)) {
    fail(op, ": \"", path, "\" cannot be replaced, since a container in ",
         type_name(*owner),
         " or an optimizer still holds it; keep it in a Tensor member");
  }
  entry->tensor = tensor;
  owner->held_by(*entry) = tensor;
}

void ModuleAccess::move_entry(Module& module, const std::string& from,
                              const std::string& to, const std::string& other) {
  Module::Entry& moved = entry(module, from);
  moved.name = to;
  moved.other_name = other;
  std::rotate(&moved, &moved + 1, &module.entries_.back() + 1);
}

void ModuleAccess::remove_entry(Module& module, const std::string& key) {
  module.held_by(entry(module, key)) = Tensor();
  std::erase_if(module.entries_,
                [&](const Module::Entry& entry) { return entry.name == key; });
}

}  // namespace internal
}  // namespace tandem
