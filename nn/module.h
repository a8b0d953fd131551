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
//
// As in Python, assigning to a member that holds a parameter or a buffer
// registers the new tensor: `head.weight = table.weight`. An optimizer made
// earlier keeps the old one. A new parameter is made to require grad, unless
// requires_grad_(false) has frozen it.
//
// A member that is a module with tensors must come from add_module(), or else
// using its owner throws. Hold a module that is no part of the model by
// reference or by pointer.
#pragma once

#include <atomic>
#include <concepts>
#include <cstddef>
#include <functional>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <typeinfo>
#include <utility>
#include <vector>

#include "autograd/tensor.h"
#include "nn/module_bytes.h"
#include "nn/repr.h"
#include "nn/state_dict.h"

namespace tandem {

namespace internal {

struct ForwardHook;
struct ModuleAccess;

void check_position(const char* container, size_t index, size_t size);

// Rethrows `error`, the exception being handled, with the module's path added
// to its message, unless a submodule has already added its own.
[[noreturn]] void rethrow_from(const nn::Module& module, const Error& error);

template <class F>
auto naming_errors(const nn::Module& module, F function) try {
  return function();
} catch (const Error& error) {
  rethrow_from(module, error);
}

// Calls `hook`. Returns its result, or an undefined tensor if it returns void.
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
  // If false, missing and unexpected keys are returned instead of thrown.
  bool strict = true;
  // If true, keys of the wrong shape are skipped and returned, not thrown.
  bool ignore_mismatched_sizes = false;
  // If true, the module's tensors take over the given ones' memory, with its
  // type and device, and nothing is copied.
  bool assign = false;
};

struct BufferOptions {
  bool persistent = true;  // Whether state_dict() has it.
};

class Layer;

using NamedTensors = std::vector<std::pair<std::string, Tensor>>;
using NamedModules = std::vector<std::pair<std::string, Module*>>;

class Module : public internal::Measurable {
 public:
  Module();
  Module(Module&& other) noexcept;
  ~Module() override;

  // In registration order, own before children's. Tied tensors appear once.
  std::vector<Tensor> parameters() const;
  std::vector<Tensor> buffers() const;
  NamedTensors named_parameters() const;
  NamedTensors named_buffers() const;

  std::vector<Module*> children() const;
  NamedModules named_children() const;
  // This module, under the name "", and all its descendants, parents first.
  std::vector<Module*> modules() const;
  NamedModules named_modules() const;

  // Looks up a dotted path such as "blocks.3.mlp.0" or "blocks.3.mlp.0.weight".
  Module& get_submodule(const std::string& path) const;
  Tensor get_parameter(const std::string& path) const;

  // Replaces the parameter at `path`, even one with no member, as in an LSTM.
  void set_parameter(const std::string& path, const Tensor& tensor);

  // Puts `module` in the place of the descendant at `path`, and returns it. See
  // nn/replacing.h, which defines it.
  template <std::derived_from<Module> M>
  auto& set_submodule(const std::string& path, M module);

  // Calls forward() of a Layer or of any child, if it maps a tensor to a
  // tensor, as in `net[0](x)`. It throws for any other module.
  Tensor operator()(const Tensor& input) const;

  // Parameters and buffers under PyTorch's keys: detached, but not copied.
  StateDict state_dict() const;

  // Copies every value in, converted to its tensor's dtype. On missing,
  // unexpected or misshapen keys it throws, lists them and changes nothing. A
  // tied tensor needs only one of its keys. As in PyTorch, the last such key
  // wins, num_batches_tracked may be missing, and shape [1] fits a 0-d tensor.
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
  // Gives each tensor new memory, not initialised, as after a start on meta.
  void to_empty(Device device);

  // A Layer that is called as `layer(x)`, or by a Sequential, calls
  // hook(layer, input, output) afterwards, or hook(layer, input) before. A hook
  // may return a tensor, to replace the output or the input. Both functions
  // throw unless this is a Layer: Tandem cannot intercept any other forward().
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
    return static_cast<M&>(adopt_child(name, on_heap(std::move(module))));
  }

  // Registers `tensor` and returns it, to be stored in a member. A parameter is
  // made to require grad.
  Tensor add_parameter(const std::string& name, const Tensor& tensor,
                       internal::MemberSearch&& search = {});
  Tensor add_buffer(const std::string& name, const Tensor& tensor,
                    BufferOptions options = {},
                    internal::MemberSearch&& search = {});

  // These overloads take the member itself, so the tensor may be undefined at
  // first, like Python's None: add_parameter("bias", &Scale::bias, {}).
  template <std::derived_from<Module> M>
  void add_parameter(const std::string& name, Tensor M::* member,
                     const Tensor& tensor) {
    add_member(name, static_cast<M&>(*this).*member, tensor, true);
  }
  template <std::derived_from<Module> M>
  void add_buffer(const std::string& name, Tensor M::* member,
                  const Tensor& tensor, BufferOptions options = {}) {
    add_member(name, static_cast<M&>(*this).*member, tensor, false);
    entries_.back().is_persistent = options.persistent;
  }

  // Makes newly assigned parameters require grad, and throws if a member module
  // skipped add_module(). Listing parameters or calling a Layer does this too.
  void check_members() const;

  // Gives a parameter or a buffer another key.
  void rename(const std::string& from, const std::string& to);

  // Sets what PyTorch's extra_repr() returns: set_extra_repr("p=", p).
  template <class... Parts>
  void set_extra_repr(const Parts&... parts) {
    extra_repr_ = repr(parts...);
  }

  // Tells clone() how to build another: set_constructor<Block>(width, heads).
  template <std::derived_from<Module> M, class... Args>
  void set_constructor(Args... args) {
    constructor_ = {&typeid(M), sizeof(M), [=](const Module& original) {
                      return construct_over<M>(original, args...);
                    }};
  }

  // clone() calls this last. Override it to copy plain members that change
  // after construction, such as a temperature. The default throws if one has.
  virtual void copy_members_from(const Module& original);

 private:
  friend struct internal::ModuleAccess;
  friend struct internal::MemberSearch;
  friend class Layer;

  // A registered parameter or buffer.
  struct Entry {
    std::string name;
    Tensor tensor;  // A cache of `*member`, if the entry has a member.
    bool is_parameter;
    std::string other_name;           // An alias in load_state_dict().
    std::optional<ptrdiff_t> member;  // An offset, so that it survives a move.
    std::optional<internal::MemberClues> clues;  // Until the member is found.
    bool is_persistent = true;
  };
  // What a child can do only because its parent saw its class.
  struct Concrete {
    Tensor (*call)(Module&, const Tensor&) = nullptr;
    // For clone(), if it was not the parent's constructor that chose the class.
    std::unique_ptr<Module> (*make_like)(const Module&) = nullptr;
    // If set_submodule() put it here: moves one of its class over another.
    void (*move_over)(Module& target, Module& source) = nullptr;
  };
  // What set_constructor() keeps.
  struct Constructor {
    const std::type_info* type = &typeid(void);
    size_t size = 0;
    std::function<std::unique_ptr<Module>(const Module& original)> call;
  };

  // The name to print, or null to use the class name.
  virtual const char* printed_name() const { return nullptr; }
  // True if forward() finds its tensors by name, and not in members, so that
  // set_parameter() may replace any of them.
  virtual bool looks_tensors_up() const { return false; }
  // For clone(): repeats changes made to `original` after its construction.
  virtual void catch_up_with(const Module& /*original*/) {}

  // A container now refers to `now` in place of `old`, or else returns false.
  virtual bool repoint(const Module& /*old*/, Module& /*now*/) { return false; }

  template <class M>
  static std::unique_ptr<M> on_heap(M module) {
    auto child = std::make_unique<M>(std::move(module));
    if constexpr (requires(M& m, const Tensor& x) {
                    { m.forward(x) } -> std::convertible_to<Tensor>;
                  }) {
      static_cast<Module&>(*child).concrete_.call = &call_as<M>;
    }
    return child;
  }
  static Tensor call_layer(Module& layer, const Tensor& x);
  template <class M>
  static Tensor call_as(Module& module, const Tensor& x) {
    if constexpr (std::derived_from<M, Layer>) {
      return call_layer(module, x);
    } else {
      return internal::naming_errors(module, [&]() -> Tensor {
        return static_cast<M&>(module).forward(x);
      });
    }
  }

  Module& adopt_child(const std::string& name, std::unique_ptr<Module> child);
  Module& take_in(Module& child);
  Module& replace_child(const std::string& path, std::unique_ptr<Module> child);
  void retire(Module* successor);
  void refuse_if_replaced() const;
  void add_member(const std::string& name, Tensor& member, const Tensor& tensor,
                  bool is_parameter);
  Tensor add_tensor(const std::string& name, const Tensor& tensor,
                    bool is_parameter, internal::MemberSearch& search);
  Entry& add_entry(const std::string& name, const Tensor& tensor,
                   bool is_parameter);
  void find_member(Entry& entry, internal::Bytes object) const;
  void find_members() const;
  void note_first_bytes() const;
  ptrdiff_t offset_of(const void* address) const;
  Tensor& held_by(Entry& entry) const;
  std::vector<Entry> own_entries() const;  // Those that are defined.
  void refuse_unadded_members(const std::vector<Entry>& listed) const;
  HookHandle add_forward_hook(
      bool is_before,
      std::function<Tensor(const Module&, const Tensor&, const Tensor&)> hook);
  void claim_name(const std::string& name);
  std::vector<Entry> all_entries() const;  // With dotted names.
  NamedTensors distinct(bool parameters) const;
  template <class Visit>
  void for_each_parameter(const Visit& visit);
  void set_data(const Entry& entry, const Tensor& data);
  void convert(const std::function<Tensor(const Tensor&)>& conversion);

  mutable std::vector<Entry> entries_;
  std::vector<std::pair<std::string, std::unique_ptr<Module>>> children_;
  const Module* parent_module_ = nullptr;
  Concrete concrete_;
  // Children that were replaced. Members of this class may still refer to them.
  std::vector<std::unique_ptr<Module>> retired_;
  std::optional<Module*> successor_;  // Set in those, and null below them.
  std::string extra_repr_;
  Constructor constructor_;
  bool training_ = true;
  bool lost_tensors_ = false;  // Whether a move has taken tensors or children.
  mutable std::atomic<bool> members_are_checked_ = false;
  // For clone(): the object's bytes when it was adopted or first used.
  mutable std::vector<std::byte> first_bytes_;
};

// If modules could be copied, compile(model) would train a copy.
static_assert(!std::is_copy_constructible_v<Module>);

// A module from one tensor to one tensor.
class Layer : public Module {
 public:
  virtual Tensor forward(const Tensor& input) const = 0;

  // Calls forward() and the hooks. A shape or dtype error gets the layer's path
  // appended, as in "(in layer blocks.3.mlp.0)".
  Tensor operator()(const Tensor& input) const;

 protected:
  // As operator(), but it calls `compute`, for a layer with further arguments.
  Tensor call_with_hooks(
      const Tensor& input,
      const std::function<Tensor(const Tensor&)>& compute) const;

 private:
  friend class Module;
  friend struct internal::ModuleAccess;

  HookHandle keep_hook(std::shared_ptr<internal::ForwardHook> hook);
  void copy_hooks_from(const Layer& original);

  std::vector<std::shared_ptr<internal::ForwardHook>> forward_hooks_;
  size_t hooks_added_ = 0;  // Includes hooks that were later removed.
};

// Prints the module tree as PyTorch does.
std::ostream& operator<<(std::ostream& out, const Module& module);

// A table of the modules and how many parameters each has, with the totals.
std::string summary(const Module& module);

}  // namespace nn
}  // namespace tandem
