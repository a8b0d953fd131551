// Calling a Layer, with its forward hooks.
#include <algorithm>

#include "autograd/tape/node.h"
#include "nn/module_access.h"
#include "tensor/fail.h"

namespace tandem {

// Derives from Hook only for the `removed` flag, which a HookHandle sets.
struct internal::ForwardHook : Hook {
  bool is_before = false;
  size_t number = 0;  // Its position among all hooks ever added to the layer.
  std::function<Tensor(const nn::Module&, const Tensor&, const Tensor&)> call;
};

namespace nn {

HookHandle Module::add_forward_hook(
    bool is_before,
    std::function<Tensor(const Module&, const Tensor&, const Tensor&)> hook) {
  auto* layer = dynamic_cast<Layer*>(this);
  if (layer == nullptr) {
    internal::fail("register_forward_hook: only an nn::Layer has hooks, and ",
                   internal::ModuleAccess::type_name(*this),
                   " does not derive from that");
  }
  auto added = std::make_shared<internal::ForwardHook>();
  added->is_before = is_before;
  added->call = std::move(hook);
  return layer->keep_hook(std::move(added));
}

HookHandle Layer::keep_hook(std::shared_ptr<internal::ForwardHook> hook) {
  std::erase_if(forward_hooks_, [](const auto& old) { return old->removed; });
  hook->number = hooks_added_++;
  HookHandle handle;
  handle.hook_ = forward_hooks_.emplace_back(std::move(hook));
  return handle;
}

// Keeps the hooks that this layer's constructor added, instead of copying the
// original's, since they may capture `this`.
void Layer::copy_hooks_from(const Layer& original) {
  for (const auto& own : forward_hooks_) {
    own->removed =
        std::ranges::none_of(original.forward_hooks_, [&](const auto& hook) {
          return hook->number == own->number && !hook->removed;
        });
  }
  for (const auto& hook : original.forward_hooks_) {
    if (hook->number >= hooks_added_ && !hook->removed) {
      auto copy = std::make_shared<internal::ForwardHook>();
      copy->is_before = hook->is_before;
      copy->number = hook->number;
      copy->call = hook->call;
      forward_hooks_.push_back(std::move(copy));
    }
  }
  hooks_added_ = std::max(hooks_added_, original.hooks_added_);
}

Tensor Module::call_layer(Module& layer, const Tensor& x) {
  return static_cast<Layer&>(layer)(x);
}

Tensor Layer::operator()(const Tensor& input) const {
  if (const Module* successor = successor_.value_or(nullptr)) {
    return (*successor)(input);
  }
  if (forward_hooks_.empty()) {
    check_members();
    return internal::naming_errors(*this, [&] { return forward(input); });
  }
  return call_with_hooks(input, [this](const Tensor& x) { return forward(x); });
}

Tensor Layer::call_with_hooks(
    const Tensor& input,
    const std::function<Tensor(const Tensor&)>& compute) const {
  check_members();
  const auto hooks = forward_hooks_;  // A hook may add another.
  Tensor x = input, output;
  const auto run_hooks = [&](bool is_before, Tensor& replaced) {
    for (const auto& hook : hooks) {
      if (hook->is_before == is_before && !hook->removed) {
        const Tensor result = hook->call(*this, x, output);
        replaced = result.defined() ? result : replaced;
      }
    }
  };
  run_hooks(true, x);
  output = internal::naming_errors(*this, [&] { return compute(x); });
  run_hooks(false, output);
  return output;
}

}  // namespace nn
}  // namespace tandem
