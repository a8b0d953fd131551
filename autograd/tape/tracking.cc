#include "autograd/tape/tracking.h"

#include "autograd/grad_mode.h"
#include "autograd/tape/accumulate_grad.h"
#include "autograd/tape/node_group.h"
#include "autograd/tape/subarray.h"

namespace tandem::internal {
namespace {

bool lags_behind_base(const TensorImpl& self) {
  return self.base.defined() && self.rewrites != impl(self.base).rewrites;
}

}  // namespace

TensorImpl& refreshed(const Tensor& tensor, const char* op) {
  TensorImpl& self = impl(tensor, op);
  if (lags_behind_base(self)) {
    self.rewrites = impl(self.base).rewrites;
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
  return gradient_edge(lags_behind_base(self) ? self.base : tensor);
}

Edge track(const Tensor& input) {
  Edge edge = is_grad_enabled() ? gradient_edge(input) : Edge{};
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
