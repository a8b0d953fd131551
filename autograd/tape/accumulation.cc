#include "autograd/tape/accumulation.h"

#include <atomic>
#include <utility>

#include "autograd/grad_mode.h"
#include "autograd/ops.h"
#include "autograd/tape/function_node.h"
#include "autograd/tape/tracking.h"
#include "tensor/core/mirror.h"
#include "tensor/core/shown_layout.h"
#include "tensor/fail.h"
#include "tensor/ops/ops.h"

namespace tandem::internal {
namespace {

class Accumulator final : public Node {
 public:
  explicit Accumulator(const Tensor& leaf)
      : Node("leaf", {}), leaf_(TensorAccess::pointer(leaf)) {
    const Array& array = array_of(leaf);
    results.push_back({array.interned_layout(), array.dtype(), array.device(),
                       impl(leaf).hooks});
  }

  bool is_leaf() const override { return true; }

  void backward(std::span<Tensor> gradients, std::span<const bool> /*wanted*/,
                std::span<Tensor> /*input_gradients*/) override {
    const std::shared_ptr<TensorImpl> leaf = leaf_.lock();
    if (leaf != nullptr && leaf->requires_grad) {
      accumulate_grad(*leaf, std::move(gradients[0]));
    }
  }

  // Null unless its data has been replaced.
  std::shared_ptr<TensorImpl> replaced_leaf() const {
    return is_replaced ? leaf_.lock() : nullptr;
  }

  std::atomic<bool> is_replaced = false;

 private:
  std::weak_ptr<TensorImpl> leaf_;
};

}  // namespace

std::shared_ptr<Node> make_leaf_node(const Tensor& leaf) {
  return own(new Accumulator(leaf));
}

void note_replaced_data(Node& leaf_node) {
  static_cast<Accumulator&>(leaf_node).is_replaced = true;
}

void follow_replaced_data(Node::Saved& saved) {
  if (!saved.history || !saved.history.node->is_leaf()) {
    return;
  }
  const auto leaf =
      static_cast<Accumulator&>(*saved.history.node).replaced_leaf();
  if (leaf == nullptr) {
    return;
  }
  const std::lock_guard lock(leaf->mutex);
  if (leaf->array.shape() == saved.array.shape() &&
      leaf->array.dtype() == saved.array.dtype() &&
      leaf->array.device() == saved.array.device() &&
      saved.version == saved.array.storage()->checked_version()) {
    saved.array = leaf->array;
    saved.version = saved.array.storage()->checked_version();
  }
}

bool is_unshared(const Tensor& tensor) {
  const std::shared_ptr<Storage>& storage = array_of(tensor).storage();
  return TensorAccess::pointer(tensor).use_count() == 1 &&
         storage.use_count() == 1 && !has_live_ties(*storage) &&
         !storage->is_shared();
}

const Tensor& arrived_grad(TensorImpl& self) {
  if (self.grad.defined() && array_of(self.grad).storage()->failed()) {
    self.grad = Tensor();
  }
  return self.grad;
}

void accumulate_grad(TensorImpl& self, Tensor gradient) {
  // Before the lock: under create_graph, a gradient can be the tensor itself.
  Edge history = track(gradient);
  const std::lock_guard lock(self.mutex);
  if (const Array& given = array_of(gradient);
      given.shape() != self.array.shape() ||
      given.device() != self.array.device()) {
    fail("backward: a gradient is ", given.shape(), " on ", given.device(),
         ", but since the forward pass its tensor has become ",
         self.array.shape(), " on ", self.array.device());
  }
  if (arrived_grad(self).defined() && !is_grad_enabled()) {
    self.grad.add_(wrap(array_of(gradient)));
    return;
  }
  // A gradient takes its tensor's layout, which keeps optimizers contiguous.
  const Layout layout = dense_like(self.array.layout());
  if (!is_unshared(gradient) || !array_of(gradient).covers_storage() ||
      gradient.requires_grad() || gradient.dtype() != self.array.dtype() ||
      !equivalent(array_of(gradient).layout(), layout)) {
    gradient = attach_function(
        "clone", {std::move(history)},
        wrap(copy(array_of(gradient), layout, self.array.dtype())),
        pass_gradient);
  }
  show_like(array_of(gradient), self.array);
  self.grad = self.grad.defined() ? self.grad + gradient : std::move(gradient);
}

}  // namespace tandem::internal
