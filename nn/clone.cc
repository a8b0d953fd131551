#include "nn/clone.h"

#include <algorithm>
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
  return *module.constructor_.type == type ? module.constructor_.call()
                                           : nullptr;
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
  fresh.training_ = original.training_;
  for (size_t i = 0; i < fresh.children_.size(); ++i) {
    catch_up(*fresh.children_[i].second, *original.children_[i].second);
  }
}

void ModuleAccess::make_equal(Module& fresh, const Module& original) {
  catch_up(fresh, original);
  const std::vector<Module::Entry> entries = original.all_entries();
  std::set<const TensorImpl*> taken;  // By the original, or by an earlier key.
  for (const Module::Entry& entry : entries) {
    taken.insert(&impl(entry.tensor));
  }
  std::map<std::string, Tensor> made;
  for (Module::Entry& entry : fresh.all_entries()) {
    made[entry.name] = std::move(entry.tensor);
  }

  const NoGradGuard no_grad;
  std::map<const TensorImpl*, Tensor> copies;
  for (const Module::Entry& entry : entries) {
    Tensor own = std::exchange(made[entry.name], {});
    made.erase(entry.name);
    Tensor& copy = copies[&impl(entry.tensor)];
    if (!copy.defined()) {
      copy = entry.tensor.clone();
      // Members that hold the constructor's tensor stay right if that is kept.
      if (own.defined() && taken.insert(&impl(own)).second) {
        replace_data(own, copy);
        copy = own;
      }
      copy.requires_grad_(entry.tensor.requires_grad());
    }
    if (!copy.is_same(own)) {
      own = Tensor();
      replace("clone", fresh, entry.name, copy, entry.is_parameter);
    }
  }
  if (!made.empty()) {
    fail("clone: the constructor made \"", made.begin()->first,
         "\", which the original does not have");
  }
}

}  // namespace tandem::internal
