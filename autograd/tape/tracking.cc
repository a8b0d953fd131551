#include "autograd/tape/tracking.h"

#include <utility>

#include "autograd/grad_mode.h"
#include "autograd/tape/accumulation.h"
#include "autograd/tape/function_node.h"
#include "autograd/tape/node_group.h"
#include "autograd/tape/subarray.h"
#include "tensor/fail.h"

namespace tandem::internal {
namespace {

// Unlike impl(), it leaves the array alone: every op comes here.
const TensorImpl& fields_of(const Tensor& tensor) {
  return *TensorAccess::pointer(tensor);
}

bool lags_behind_base(const Tensor& tensor) {
  return fields_of(tensor).rewrites != fields_of(root_of(tensor)).rewrites;
}

void check_alias_is_current(const TensorImpl& self) {
  const std::shared_ptr<TensorImpl> owner = self.aliased.lock();
  if (owner != nullptr && owner->rewrites != self.rewrites) {
    fail(
        self.alias_kind, " shares memory with a tensor that ",
        owner->array.storage()->last_writer,
        " has since changed, so its gradient would be wrong; clone() it first");
  }
}

}  // namespace

const Tensor& root_of(const Tensor& tensor) {
  const Tensor* root = &tensor;
  while (fields_of(*root).base.defined()) {
    TensorImpl& view = *TensorAccess::pointer(*root);
    if (view.generation != fields_of(view.base).generation) [[unlikely]] {
      unlink_view(view);
      break;
    }
    root = &view.base;
  }
  return *root;
}

void mark_alias(const Tensor& alias, const Tensor& of, const char* kind) {
  const Tensor& root = root_of(of);
  const TensorImpl& from = impl(root);
  TensorImpl& self = impl(alias);
  self.aliased =
      from.aliased.expired() ? TensorAccess::pointer(root) : from.aliased;
  self.rewrites = from.rewrites;
  self.alias_kind = kind;
}

void unlink_view(TensorImpl& self) {
  self.base = Tensor();
  self.is_mirror = false;
  self.aliased.reset();
}

TensorImpl& refreshed(const Tensor& tensor, const char* op) {
  TensorImpl& self = impl(tensor, op);
  if (!lags_behind_base(tensor)) {
    return self;
  }
  self.rewrites = fields_of(root_of(tensor)).rewrites;
  if (self.is_mirror) {
    attach_function("view", {gradient_edge(self.base)}, tensor, pass_gradient);
  } else {
    Subarray::of(self.array, array_of(self.base))
        .as_view("view", gradient_edge(self.base), tensor);
  }
  return self;
}

bool retains_grad(const TensorImpl& self) {
  const Edge& history = self.history;
  return history.node->results[history.index].retainer.lock().get() == &self;
}

Edge gradient_edge(const Tensor& tensor) {
  TensorImpl& self = refreshed(tensor, "tensor");
  if (self.history || !self.requires_grad) {
    return self.history;
  }
  const std::lock_guard lock(self.mutex);
  std::shared_ptr<Node> accumulator = self.accumulator.lock();
  if (accumulator == nullptr) {
    self.accumulator = accumulator = make_leaf_node(tensor);
  }
  return {std::move(accumulator)};
}

Edge watched_edge(const Tensor& tensor) {
  const TensorImpl& self = impl(tensor);
  return lags_behind_base(tensor) ? watched_edge(self.base)
                                  : gradient_edge(tensor);
}

Edge track(const Tensor& input) {
  Edge edge;
  if (is_grad_enabled()) {
    impl(input);  // Throws if it is undefined.
    if (const TensorImpl& root = fields_of(root_of(input));
        root.alias_kind != nullptr) {
      check_alias_is_current(root);
    }
    edge = gradient_edge(input);
  }
  if (TapeWatcher* watcher = current_watcher()) {
    if (const Edge used = edge ? edge : watched_edge(input)) {
      watcher->on_use(used);
    }
  }
  return edge;
}

void set_history(TensorImpl& self, Edge history) {
  if (history && self.history && retains_grad(self)) {
    history.node->results[history.index].retainer.swap(
        self.history.node->results[self.history.index].retainer);
  }
  self.history = std::move(history);
}

void attach(const std::shared_ptr<Node>& node, const Tensor& tensor) {
  TensorImpl& self = impl(tensor);
  node->results.push_back(
      {self.array.interned_layout(), self.array.dtype(), self.array.device()});
  set_history(self, {node, static_cast<int>(node->results.size()) - 1});
}

void attach_all(const std::shared_ptr<Node>& node,
                std::span<const Tensor> tensors) {
  for (const Tensor& tensor : tensors) {
    attach(node, tensor);
    if (!is_floating(tensor.dtype())) {
      impl(tensor).history = {};
    }
  }
}

}  // namespace tandem::internal
