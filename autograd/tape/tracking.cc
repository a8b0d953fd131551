#include "autograd/tape/tracking.h"

#include "autograd/grad_mode.h"
#include "autograd/ops.h"
#include "autograd/tape/node_group.h"
#include "autograd/tape/subarray.h"
#include "tensor/fail.h"
#include "tensor/pointwise.h"
#include "tensor/warnings.h"

namespace tandem {
namespace internal {
namespace {

// The end of the tape for a leaf.
class Accumulator final : public Node {
 public:
  explicit Accumulator(const Tensor& leaf)
      : Node("leaf", {}), leaf_(TensorAccess::pointer(leaf)) {
    const Array& array = array_of(leaf);
    results.push_back(
        {array.layout(), array.dtype(), array.device(), impl(leaf).hooks});
  }

  bool is_leaf() const override { return true; }

  void backward(std::span<Tensor> gradients, std::span<const bool> /*wanted*/,
                std::span<Tensor> /*input_gradients*/) override {
    const std::shared_ptr<TensorImpl> leaf = leaf_.lock();
    if (leaf != nullptr && leaf->requires_grad) {
      accumulate_grad(*leaf, std::move(gradients[0]));
    }
  }

 private:
  std::weak_ptr<TensorImpl> leaf_;
};

bool lags_behind_base(const TensorImpl& self) {
  return self.base.defined() && self.rewrites != impl(self.base).rewrites;
}

// Brings a view's history up to date with writes to its base.
TensorImpl& refreshed(const Tensor& tensor, const char* op) {
  TensorImpl& self = impl(tensor, op);
  if (lags_behind_base(self)) {
    self.rewrites = impl(self.base).rewrites;
    Subarray::of(self.array, array_of(self.base))
        .as_view("view", gradient_edge(self.base), tensor);
  }
  return self;
}

// A gradient that a failed compiled call never computed has not arrived. The
// tensor's mutex must be held.
const Tensor& arrived_grad(TensorImpl& self) {
  if (self.grad.defined() && array_of(self.grad).storage()->failed()) {
    self.grad = Tensor();
  }
  return self.grad;
}

bool retains_grad(const TensorImpl& self) {
  const Edge& history = self.history;
  return history.node->results[history.index].retainer.lock().get() == &self;
}

}  // namespace

bool is_unshared(const Tensor& tensor) {
  const std::shared_ptr<Storage>& storage = array_of(tensor).storage();
  return TensorAccess::pointer(tensor).use_count() == 1 &&
         storage.use_count() == 1 &&
         (storage->buffer == nullptr || !storage->buffer->shared);
}

Edge gradient_edge(const Tensor& tensor) {
  TensorImpl& self = refreshed(tensor, "tensor");
  if (self.history || !self.requires_grad) {
    return self.history;
  }
  const std::lock_guard lock(self.mutex);
  std::shared_ptr<Node> accumulator = self.accumulator.lock();
  if (accumulator == nullptr) {
    self.accumulator = accumulator = own(new Accumulator(tensor));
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

void attach(const std::shared_ptr<Node>& node, const Tensor& tensor) {
  TensorImpl& self = impl(tensor);
  Node::Result& result = node->results.emplace_back(Node::Result{
      self.array.layout(), self.array.dtype(), self.array.device()});
  // After a write, hooks stay with the old value, but grad() is the new one's.
  if (self.history && retains_grad(self)) {
    result.retainer.swap(
        self.history.node->results[self.history.index].retainer);
  }
  self.history = {node, static_cast<int>(node->results.size()) - 1};
}

void attach_all(const std::shared_ptr<Node>& node, const Tensors& tensors) {
  for (const Tensor& tensor : tensors) {
    attach(node, tensor);
    if (!is_floating(tensor.dtype())) {
      impl(tensor).history = {};
    }
  }
}

void accumulate_grad(TensorImpl& self, Tensor gradient) {
  // Before the lock: under create_graph, a gradient can be the tensor itself.
  Edge history = track(gradient);
  const std::lock_guard lock(self.mutex);
  if (arrived_grad(self).defined() && !is_grad_enabled()) {
    self.grad.add_(wrap(array_of(gradient)));
    return;
  }
  // A gradient takes its tensor's layout, which keeps optimizers contiguous.
  const Layout layout = dense_like(self.array.layout());
  if (!is_unshared(gradient) || !array_of(gradient).covers_storage() ||
      gradient.requires_grad() || gradient.dtype() != self.array.dtype() ||
      !equivalent(array_of(gradient).layout(), layout)) {
    gradient =
        with_rule("clone", {std::move(history)},
                  wrap(copy(array_of(gradient), layout, self.array.dtype())),
                  pass_gradient);
  }
  self.grad = self.grad.defined() ? self.grad + gradient : std::move(gradient);
}

}  // namespace internal

using internal::fail;
using internal::impl;
using internal::refreshed;
using internal::TensorImpl;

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
    self.base = Tensor();
  }
  self.requires_grad = requires_grad;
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

}  // namespace tandem
