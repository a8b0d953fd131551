// Access to Module's private parts, for clone() and wrappers like WeightNorm.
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

  // Renames a tensor and moves it to the end of the list. Unlike in rename(),
  // `to` may contain dots. load_state_dict() accepts `other` as an alias.
  static void move_entry(Module& module, const std::string& from,
                         const std::string& to, const std::string& other = "");
  // Unregisters a tensor, and makes the member that held it undefined.
  static void remove_entry(Module& module, const std::string& key);

  template <class M, class... Args>
  static std::unique_ptr<M> construct_over(const Module& original,
                                           Args&&... args) {
    return Module::construct_over<M>(original, std::forward<Args>(args)...);
  }

  // Builds a new module with the arguments given to set_constructor<type>(), or
  // returns null if there are none. Throws unless `module` is exactly a `type`.
  static std::unique_ptr<Module> construct(const Module& module,
                                           const std::type_info& type);

  // Puts `module` on the heap, as a child that clone() makes with `make_like`.
  template <class M>
  static std::unique_ptr<M> element(
      M module, std::unique_ptr<Module> (*make_like)(const Module&)) {
    auto child = Module::on_heap(std::move(module));
    static_cast<Module&>(*child).concrete_.make_like = make_like;
    return child;
  }
  // A new module that is constructed as such a child was.
  static std::unique_ptr<Module> element_like(const Module& original);
  static Module& adopt(Module& parent, const std::string& name,
                       std::unique_ptr<Module> child) {
    return parent.adopt_child(name, std::move(child));
  }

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

  // Calls make_equal() now if `fresh` can be compared with `original` byte by
  // byte. A move would lose the padding that construct_over() copied.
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
