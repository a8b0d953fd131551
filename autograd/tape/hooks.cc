// Registering hooks. The engine calls them.
#include "autograd/tape/tracking.h"
#include "tensor/fail.h"

namespace tandem {
namespace {

using internal::Edge;
using HookFunction = std::function<Tensor(const Tensor&)>;

Edge edge_to_watch(const char* op, const Tensor& tensor) {
  internal::impl(tensor, op);
  Edge edge = internal::gradient_edge(tensor);
  if (!edge) {
    internal::fail(op, ": this tensor does not require grad");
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

HookHandle Tensor::add_hook(HookFunction hook) const {
  const Edge edge = edge_to_watch("register_hook", *this);
  if (!hook) {
    internal::fail("register_hook: the function is empty");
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
