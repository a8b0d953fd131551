// The methods of Tensor that are about its gradient, history and hooks.
#include <utility>

#include "autograd/grad_mode.h"
#include "autograd/tape/accumulation.h"
#include "autograd/tape/tracking.h"
#include "tensor/fail.h"
#include "tensor/warnings.h"

namespace tandem {

using internal::Edge;
using internal::fail;
using internal::impl;
using internal::refreshed;
using internal::TensorImpl;

namespace {

using HookFunction = std::function<Tensor(const Tensor&)>;

Edge edge_to_watch(const char* op, const Tensor& tensor) {
  impl(tensor, op);
  Edge edge = internal::gradient_edge(tensor);
  if (!edge) {
    fail(op, ": this tensor does not require grad");
  }
  return edge;
}

// A hook may remove itself, which must not destroy its captures under it.
HookFunction kept_while_running(HookFunction hook) {
  return [owner = std::make_shared<HookFunction>(std::move(hook))](
             const Tensor& gradient) {
    return (*std::shared_ptr(owner))(gradient);
  };
}

}  // namespace

bool Tensor::requires_grad() const {
  const TensorImpl& self = refreshed(*this, "requires_grad");
  return self.requires_grad || self.history;
}

bool Tensor::is_leaf() const { return !refreshed(*this, "is_leaf").history; }

Tensor Tensor::requires_grad_(bool requires_grad) const {
  TensorImpl& self = refreshed(*this, "requires_grad_");
  if (self.history) {
    if (!requires_grad) {
      fail("requires_grad_: this result of ", self.history.node->name,
           " is not a leaf; use detach() for a tensor without its history");
    }
    return *this;
  }
  if (requires_grad) {
    if (!internal::is_floating(dtype())) {
      fail("requires_grad_: only floating-point tensors have gradients, not ",
           dtype());
    }
    internal::unlink_view(self);
  }
  self.requires_grad = requires_grad;
  // A tensor that was frozen on purpose stays so when a module lists it.
  self.is_parameter |= !requires_grad;
  return *this;
}

Tensor Tensor::grad() const {
  TensorImpl& self = impl(*this, "grad");
  std::unique_lock lock(self.mutex);
  Tensor gradient = internal::arrived_grad(self);
  lock.unlock();
  if (!gradient.defined() && self.history && !internal::retains_grad(self)) {
    internal::warn(
        "grad: not a leaf",
        internal::concat("grad: this ", shape(), " result of ",
                         self.history.node->name,
                         " is not a leaf, so backward() will not fill its "
                         "grad(); call retain_grad() first, or ask the leaf"));
  }
  return gradient;
}

void Tensor::set_grad(Tensor gradient) const {
  TensorImpl& self = impl(*this, "set_grad");
  if (gradient.is_same(*this)) {
    fail("set_grad: a tensor cannot be its own gradient");
  }
  if (gradient.defined() &&
      (gradient.shape() != shape() || gradient.dtype() != dtype() ||
       gradient.device() != device())) {
    fail("set_grad: the gradient is ", gradient.dtype(), " ", gradient.shape(),
         " on ", gradient.device(), " but the tensor is ", dtype(), " ",
         shape(), " on ", device());
  }
  const std::lock_guard lock(self.mutex);
  std::swap(self.grad, gradient);
}

Tensor Tensor::detach() const {
  const internal::Array& array = internal::array_of(*this, "detach");
  const NoGradGuard no_grad;
  internal::track(*this);  // Only so that a watcher sees the use.
  return internal::wrap(array);
}

HookHandle Tensor::add_hook(HookFunction hook) const {
  const Edge edge = edge_to_watch("register_hook", *this);
  if (!hook) {
    fail("register_hook: the function is empty");
  }
  std::shared_ptr<internal::Hooks>& hooks =
      edge.node->results[edge.index].hooks;
  if (hooks == nullptr) {
    hooks = std::make_shared<internal::Hooks>();
  }
  if (is_leaf()) {
    impl_->hooks = hooks;  // It outlives each tape's accumulator.
  }
  std::erase_if(*hooks, [](const auto& old) { return old->removed; });
  HookHandle handle;
  handle.hook_ = hooks->emplace_back(
      std::make_shared<internal::Hook>(kept_while_running(std::move(hook))));
  return handle;
}

void HookHandle::remove() const {
  if (const std::shared_ptr<internal::Hook> hook = hook_.lock()) {
    hook->removed = true;
    hook->function = nullptr;  // It may have captured tensors, even its own.
  }
}

void Tensor::retain_grad() const {
  const Edge edge = edge_to_watch("retain_grad", *this);
  if (!is_leaf()) {
    edge.node->results[edge.index].retainer = impl_;
  }
}

}  // namespace tandem
