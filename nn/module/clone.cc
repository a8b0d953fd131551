#include "nn/clone.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <set>

#include "autograd/grad_mode.h"
#include "autograd/tape/tensor_impl.h"
#include "tensor/fail.h"

namespace tandem::internal {

void fail_to_construct(const nn::Module& module) {
  const std::string type = ModuleAccess::type_name(module);
  fail(
      "clone: the constructor of ", type,
      " takes arguments; pass them to clone(), or let it call set_constructor<",
      type, ">(arguments...)");
}

std::unique_ptr<nn::Module> ModuleAccess::construct(
    const Module& module, const std::type_info& type) {
  if (typeid(module) != type) {
    fail("clone: the module is a ", type_name(module),
         ", but was passed as one of its base classes");
  }
  return *module.constructor_.type == type ? module.constructor_.call(module)
                                           : nullptr;
}

std::unique_ptr<nn::Module> ModuleAccess::element_like(const Module& original) {
  std::unique_ptr<Module> made = original.concrete_.make_like(original);
  made->concrete_ = original.concrete_;
  return made;
}

nn::Module& add_element_like(nn::Module& container, const std::string& name,
                             const nn::Module& original) {
  return ModuleAccess::adopt(container, name,
                             ModuleAccess::element_like(original));
}

void ModuleAccess::catch_up(Module& fresh, const Module& original) {
  const auto describe = [](const Module& module) {
    return concat(type_name(module), '(', module.extra_repr_, ") with ",
                  module.children_.size(), " children");
  };
  if (typeid(fresh) == typeid(original)) {
    fresh.catch_up_with(original);
  }
  if (typeid(fresh) != typeid(original) ||
      describe(fresh) != describe(original)) {
    const std::string path = path_of(fresh);
    fail("clone: the constructor made ", describe(fresh),
         path.empty() ? "" : " at ", path, ", but the original is ",
         describe(original));
  }
  if (auto* layer = dynamic_cast<nn::Layer*>(&fresh)) {
    layer->copy_hooks_from(static_cast<const nn::Layer&>(original));
  }
  fresh.training_ = original.training_;
  const std::vector<Module*> members = member_modules(fresh),
                             originals = member_modules(original);
  for (size_t i = 0; i < std::min(members.size(), originals.size()); ++i) {
    catch_up(*members[i], *originals[i]);
  }
  for (size_t i = 0; i < fresh.children_.size(); ++i) {
    const auto& [name, child] = original.children_[i];
    if (child->concrete_.move_over != nullptr) {
      fresh.replace_child(name, element_like(*child));
    }
    catch_up(*fresh.children_[i].second, *child);
  }
}

void ModuleAccess::make_equal(Module& fresh, const Module& original) {
  catch_up(fresh, original);
  copy_tensors(fresh, original);
  const std::vector<Module*> copies = fresh.modules(),
                             originals = original.modules();
  for (size_t i = 0; i < copies.size(); ++i) {
    copies[i]->copy_members_from(*originals[i]);
  }
}

void ModuleAccess::copy_tensors(Module& fresh, const Module& original) {
  const std::vector<Module::Entry> entries = original.all_entries();
  std::set<const TensorImpl*> taken;  // By the original, or by an earlier key.
  for (const Module::Entry& entry : entries) {
    taken.insert(&impl(entry.tensor));
  }
  std::map<std::string, Module::Entry> made;
  for (const Module::Entry& entry : fresh.all_entries()) {
    made[entry.name] = entry;
  }

  const NoGradGuard no_grad;
  std::map<const TensorImpl*, Tensor> copies;
  for (const Module::Entry& entry : entries) {
    Tensor own = std::exchange(made[entry.name].tensor, {});
    made.erase(entry.name);
    Tensor& copy = copies[&impl(entry.tensor)];
    if (!copy.defined()) {
      copy = entry.tensor.clone();
      // Reuse the constructor's tensor, since other members may refer to it.
      if (own.defined() && taken.insert(&impl(own)).second) {
        replace_data(own, copy);
        copy = own;
      }
      copy.requires_grad_(entry.tensor.requires_grad() &&
                          entry.tensor.is_leaf());
      impl(copy).is_parameter = impl(entry.tensor).is_parameter;
    }
    if (!copy.is_same(own)) {
      own = Tensor();
      replace("clone", fresh, entry.name, copy, entry.is_parameter);
    }
  }
  for (const auto& [name, entry] : made) {
    if (!entry.member) {
      fail("clone: the constructor made \"", name,
           "\", which the original does not have");
    }
    replace("clone", fresh, name, Tensor(), entry.is_parameter);
  }
}

}  // namespace tandem::internal

namespace tandem::nn {
namespace {

using internal::Bytes;

uintptr_t word_at(Bytes bytes, size_t place) {
  uintptr_t word = 0;
  std::memcpy(&word, &bytes[place], sizeof word);
  return word;
}

// Whether `word` points into mapped memory, or one past its end. msync() fails
// for a page that is not mapped, and otherwise does nothing.
bool is_address(uintptr_t word) {
  const uintptr_t page = getpagesize();
  return word >= page &&
         std::ranges::any_of(std::array{word, word - 1}, [&](uintptr_t byte) {
           // NOLINTNEXTLINE(performance-no-int-to-ptr)
           void* start = reinterpret_cast<void*>(byte & -page);
           return msync(start, 1, MS_ASYNC) == 0;
         });
}

// Whether `address` is in the part of `module` that Module or Layer declares.
bool is_in_base(const Module& module, const void* address, size_t at_least) {
  const size_t size = dynamic_cast<const Layer*>(&module) != nullptr
                          ? sizeof(Layer)
                          : sizeof(Module);
  return reinterpret_cast<uintptr_t>(address) -
             reinterpret_cast<uintptr_t>(&module) <
         std::max(size, at_least);
}

}  // namespace

// Throws if the objects differ in a word that is not a pointer. Uninitialised
// bytes may differ too, so a word counts only if it has changed in the original
// since first_bytes_, or if this object was built over the original's bytes.
void Module::copy_members_from(const Module& original) {
  const Bytes ours = internal::bytes_of(*this);
  const Bytes theirs = internal::bytes_of(original);
  const std::vector<Module*> members = internal::member_modules(*this);
  const size_t built_in =
      *constructor_.type == typeid(*this) ? 0 : constructor_.size;
  for (size_t i = 0; i < ours.size(); i += sizeof(uintptr_t)) {
    const uintptr_t own = word_at(ours, i), other = word_at(theirs, i);
    const auto holds_it = [&](const Module* member) {
      const Bytes bytes = internal::bytes_of(*member);
      return &ours[i] >= bytes.data() && &ours[i] < bytes.data() + bytes.size();
    };
    if (own == other || is_in_base(*this, &ours[i], 0) ||
        std::ranges::any_of(members, holds_it)) {
      continue;
    }
    const bool counts =
        word_at(original.first_bytes_, i) != other ||
        (is_comparable_ && !is_in_base(*this, &ours[i], built_in));
    if (counts && !(is_address(own) && is_address(other))) {
      const std::string path = internal::ModuleAccess::path_of(original);
      internal::fail("clone: a plain member of ",
                     internal::ModuleAccess::type_name(*this),
                     path.empty() ? "" : " at ", path,
                     " is not as the constructor leaves it; override "
                     "copy_members_from() to copy it, or keep it in a buffer");
    }
  }
}

}  // namespace tandem::nn
