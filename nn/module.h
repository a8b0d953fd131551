// A tree of named parameters and buffers. A model of your own:
//
//   struct Block : nn::Module {
//     nn::Linear& linear = add_module("linear", nn::Linear(8, 8));
//     Tensor forward(const Tensor& x) { return x + linear(x).relu(); }
//   };
//
// Children live on the heap, so references to them survive a move. Moving, to()
// and load_state_dict() keep each parameter the same Tensor, so an optimizer
// made earlier stays valid. To copy a module, see clone.h.
#pragma once

#include <concepts>
#include <functional>
#include <iosfwd>
#include <memory>
#include <string>
#include <type_traits>
#include <typeinfo>
#include <utility>
#include <vector>

#include "autograd/tensor.h"
#include "nn/state_dict.h"

namespace tandem {

namespace nn {
class Module;
}  // namespace nn

namespace internal {

struct ForwardHook;
struct ModuleAccess;

void check_position(const char* container, size_t index, size_t size);

// Call it while handling `error`. It throws that again, with the module's path
// if no module further in has added one.
[[noreturn]] void rethrow_from(const nn::Module& module, const Error& error);

template <class F>
auto naming_errors(const nn::Module& module, F function) try {
  return function();
} catch (const Error& error) {
  rethrow_from(module, error);
}

// What a hook returns, or an undefined tensor if that is nothing.
template <class F, class... Args>
Tensor replacement_from(F& hook, const Args&... args) {
  if constexpr (std::is_void_v<decltype(hook(args...))>) {
    hook(args...);
    return {};
  } else {
    return hook(args...);
  }
}

}  // namespace internal

namespace nn {

struct LoadOptions {
  // If not, what fits is loaded, and the other keys are returned.
  bool strict = true;
};

using NamedTensors = std::vector<std::pair<std::string, Tensor>>;
using NamedModules = std::vector<std::pair<std::string, Module*>>;

class Module {
 public:
  Module() = default;
  Module(Module&& other) noexcept;
  virtual ~Module();

  // In the order added, own before children's. A shared one comes once.
  std::vector<Tensor> parameters() const;
  std::vector<Tensor> buffers() const;
  NamedTensors named_parameters() const;
  NamedTensors named_buffers() const;

  std::vector<Module*> children() const;
  NamedModules named_children() const;
  // This module, under the name "", and all its descendants, parents first.
  std::vector<Module*> modules() const;
  NamedModules named_modules() const;

  // By a path such as "blocks.3.mlp.0", or "blocks.3.mlp.0.weight".
  Module& get_submodule(const std::string& path) const;
  Tensor get_parameter(const std::string& path) const;

  // Python's `head.weight = embedding.weight`: the layer computes with `tensor`
  // from now on, and lists it. An optimizer made earlier keeps the old one. A
  // new tensor is made to require grad, but a frozen parameter stays frozen. In
  // a module of your own, see add_parameter().
  void set_parameter(const std::string& path, const Tensor& tensor);

  // Parameters and buffers under PyTorch's keys: detached, but not copied.
  StateDict state_dict() const;

  // Copies every value in, converted to its tensor's type, or throws with all
  // the keys that are missing, unexpected or of the wrong shape, and changes
  // nothing. One name is enough for a tensor that has several. As in PyTorch,
  // num_batches_tracked may be missing, and shape [1] fits a 0-d tensor.
  IncompatibleKeys load_state_dict(const StateDict& state,
                                   LoadOptions options = {});

  // Calls `visit` with every descendant, children first, and then with this.
  void apply(const std::function<void(Module&)>& visit);

  void train(bool training = true);
  void eval() { train(false); }
  bool is_training() const { return training_; }

  void zero_grad();  // Leaves the gradients undefined.
  void requires_grad_(bool requires_grad = true);
  void to(Device device);
  void to(DType dtype);  // Converts the floating-point tensors.

  // A Layer that is called as `layer(x)`, or by a Sequential, calls
  // hook(layer, input, output) afterwards, or hook(layer, input) before. A hook
  // may return a tensor, to replace the output or the input. Other modules have
  // no call that Tandem sees, so for them these two throw.
  template <std::invocable<const Module&, const Tensor&, const Tensor&> F>
  HookHandle register_forward_hook(F hook) {
    return add_forward_hook(
        false,
        [hook = std::move(hook)](const Module& module, const Tensor& input,
                                 const Tensor& output) mutable {
          return internal::replacement_from(hook, module, input, output);
        });
  }
  template <std::invocable<const Module&, const Tensor&> F>
  HookHandle register_forward_pre_hook(F hook) {
    return add_forward_hook(true, [hook = std::move(hook)](
                                      const Module& module, const Tensor& input,
                                      const Tensor&) mutable {
      return internal::replacement_from(hook, module, input);
    });
  }

 protected:
  template <std::derived_from<Module> M>
  M& add_module(const std::string& name, M module) {
    return static_cast<M&>(
        adopt_child(name, std::make_unique<M>(std::move(module))));
  }

  // Both return `tensor`. A parameter is made to require grad.
  Tensor add_parameter(const std::string& name, Tensor tensor);
  Tensor add_buffer(const std::string& name, Tensor tensor);

  // These also store it in a member, which set_parameter() can then replace:
  // add_parameter("gain", &Scale::gain, ones({8})). An undefined tensor stands
  // for one that the options leave out.
  template <std::derived_from<Module> M>
  void add_parameter(const std::string& name, Tensor M::* member,
                     const Tensor& tensor) {
    add_member({name, name, static_cast<Tensor Module::*>(member), true},
               tensor);
  }
  template <std::derived_from<Module> M>
  void add_buffer(const std::string& name, Tensor M::* member,
                  const Tensor& tensor) {
    add_member({name, name, static_cast<Tensor Module::*>(member), false},
               tensor);
  }

  // In Python, `a.weight = b.weight` registers the tensor. Here it cannot, so
  // this warns of such a member that is no longer what was registered. The
  // built-in layers call it when they run, and listing parameters does too.
  void warn_if_reassigned() const;

  // Gives a parameter or a buffer another key.
  void rename(const std::string& from, const std::string& to);

  // What printing shows between the brackets, such as "p=0.5".
  void set_extra_repr(std::string text) { extra_repr_ = std::move(text); }

  // Tells clone() how to build another: set_constructor<Block>(width, heads).
  template <std::derived_from<Module> M, class... Args>
  void set_constructor(Args... args) {
    constructor_ = {&typeid(M),
                    [=] { return std::unique_ptr<Module>(new M(args...)); }};
  }

 private:
  friend struct internal::ModuleAccess;

  struct Entry {
    std::string name;
    Tensor tensor;
    bool is_parameter;
    std::string former_name;  // Under which older files have it, if any.
  };
  struct TensorMember {
    std::string name, key;  // Of the C++ member, and of its Entry.
    Tensor Module::* pointer;
    bool is_parameter;
  };
  struct Constructor {
    const std::type_info* type = &typeid(void);
    std::function<std::unique_ptr<Module>()> call;
  };

  // Printing shows this, and by default the name of the class.
  virtual const char* printed_name() const { return nullptr; }
  // Whether it finds its tensors by name on each call, so that no member holds
  // one.
  virtual bool looks_tensors_up() const { return false; }
  // In clone(), adds what `original` has gained since its constructor ran.
  virtual void catch_up_with(const Module& /*original*/) {}

  Module& adopt_child(const std::string& name, std::unique_ptr<Module> child);
  void add_member(const TensorMember& member, const Tensor& tensor);
  HookHandle add_forward_hook(
      bool is_before,
      std::function<Tensor(const Module&, const Tensor&, const Tensor&)> hook);
  void check_name(const std::string& name) const;
  std::vector<Entry> all_entries() const;  // With dotted names.
  NamedTensors distinct(bool parameters) const;
  void convert(const std::function<Tensor(const Tensor&)>& conversion);

  std::vector<Entry> entries_;
  std::vector<TensorMember> tensor_members_;
  std::vector<std::pair<std::string, std::unique_ptr<Module>>> children_;
  const Module* parent_module_ = nullptr;
  std::string extra_repr_;
  Constructor constructor_;
  bool training_ = true;
};

// Or else compile(model) would train a copy.
static_assert(!std::is_copy_constructible_v<Module>);

// A module from one tensor to one tensor.
class Layer : public Module {
 public:
  virtual Tensor forward(const Tensor& input) const = 0;

  // forward(), with the hooks. An error about shapes or types gets the layer's
  // place in the model, as in "(in layer blocks.3.mlp.0)".
  Tensor operator()(const Tensor& input) const;

 protected:
  // The same around `compute`, for a call that has further arguments.
  Tensor call_with_hooks(
      const Tensor& input,
      const std::function<Tensor(const Tensor&)>& compute) const;

 private:
  friend class Module;

  HookHandle keep_hook(std::shared_ptr<internal::ForwardHook> hook);

  std::vector<std::shared_ptr<internal::ForwardHook>> forward_hooks_;
};

// The tree, as PyTorch prints it.
std::ostream& operator<<(std::ostream& out, const Module& module);

// A table of the modules and how many parameters each has, with the totals.
std::string summary(const Module& module);

}  // namespace nn
}  // namespace tandem
