// What Tandem's own wrappers and clone() may do to a module, and users may not.
#pragma once

#include <memory>
#include <string>
#include <typeinfo>
#include <utility>

#include "nn/module.h"

namespace tandem::internal {

struct ModuleAccess {
  using Module = nn::Module;

  static std::string type_name(const Module& module);  // Such as "Linear".
  static std::string path_of(const Module& module);    // From its root.
  static const std::string& extra_repr(const Module& module) {
    return module.extra_repr_;
  }

  // Unlike rename(), it takes any key, and moves the tensor to the end of the
  // list. load_state_dict() takes the key `other` for it too.
  static void move_entry(Module& module, const std::string& from,
                         const std::string& to, const std::string& other = "");
  // Leaves the member that held it undefined.
  static void remove_entry(Module& module, const std::string& key);

  template <class M, class... Args>
  static std::unique_ptr<M> construct_over(const Module& original,
                                           Args&&... args) {
    return Module::construct_over<M>(original, std::forward<Args>(args)...);
  }

  // Calls what set_constructor() left for `type`, if there is such a thing.
  // Throws unless the module is of just that type.
  static std::unique_ptr<Module> construct(const Module& module,
                                           const std::type_info& type);

  // As set_constructor(), for a `Wrapper` whose base class L was moved in.
  template <class Wrapper, class L, class... Args>
  static void wrap_constructor(Module& module, Args... args) {
    if (*module.constructor_.type == typeid(L)) {
      module.constructor_ = {
          &typeid(Wrapper), sizeof(Wrapper),
          [=, inner = module.constructor_.call](const Module& original) {
            return std::make_unique<Wrapper>(
                std::move(static_cast<L&>(*inner(original))), args...);
          }};
    }
  }

  // Compares the plain members of `fresh` with the original's while it still
  // can: a move loses what construct_over() did.
  static void compare_before_move(Module& fresh, const Module& original) {
    if (fresh.is_comparable_) {
      make_equal(fresh, original);
    }
  }
  // Makes `fresh`, which a constructor has just built, equal to `original`.
  static void make_equal(Module& fresh, const Module& original);

 private:
  friend class nn::Module;

  static Module::Entry& entry(Module& module, const std::string& key);
  static void copy_tensors(Module& fresh, const Module& original);
  static void catch_up(Module& fresh, const Module& original);
  static void replace(const char* op, Module& module, const std::string& path,
                      const Tensor& tensor, bool is_parameter);
};

}  // namespace tandem::internal
