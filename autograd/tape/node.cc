#include "autograd/tape/node.h"

#include <algorithm>
#include <atomic>

#include "autograd/grad_mode.h"
#include "autograd/tape/accumulation.h"
#include "autograd/tape/node_group.h"
#include "autograd/tape/tensor_impl.h"
#include "tensor/core/out_of_memory.h"
#include "tensor/fail.h"
#include "tensor/trace/recomputation.h"

namespace tandem::internal {
namespace {

std::atomic<uint64_t> node_count = 0;

// A node that dies while another is being deleted only joins the queue.
void delete_iteratively(Node* node) {
  using Queue = absl::InlinedVector<Node*, 16>;
  thread_local Queue* active = nullptr;
  if (active != nullptr) {
    active->push_back(node);
    return;
  }
  Queue queue{node};
  active = &queue;
  while (!queue.empty()) {
    const Node* next = queue.back();
    queue.pop_back();
    delete next;
  }
  active = nullptr;
}

}  // namespace

bool Node::Result::has_hooks() const {
  return hooks != nullptr && !std::ranges::all_of(*hooks, &Hook::removed);
}

Node::Node(NodeName name, Edges inputs)
    : name(std::move(name)),
      sequence(node_count++),
      inputs(std::move(inputs)) {}

int Node::save(const Tensor& tensor, Edge history) {
  Saved& saved = saved_.emplace_back();
  if (tensor.defined()) {
    saved = {array_of(tensor), array_of(tensor).storage()->checked_version(),
             std::move(history)};
  }
  return static_cast<int>(saved_.size()) - 1;
}

int Node::save_result(const Tensor& tensor, int index) {
  const int slot = save(tensor, {});
  saved_.back().result = is_floating(tensor.dtype()) ? index : -1;
  return slot;
}

Tensor Node::unpack(size_t slot) {
  if (freed_by_) {
    fail("backward through ", name,
         " a second time: the values that it saved were freed by an earlier "
         "pass, which started from a result of ",
         *freed_by_,
         ". Give the earlier pass {.retain_graph = true}, or detach() the "
         "tensor if this pass should stop there");
  }
  if (slot >= saved_.size()) {
    fail("backward through ", name, ": saved(", slot,
         ") is out of range, as the forward saved ", saved_.size(), " tensors");
  }
  Saved& saved = saved_[slot];
  if (!saved.array.defined()) {
    return {};
  }
  follow_replaced_data(saved);
  if (saved.recomputation != nullptr) {
    saved.recomputation->run();
  }
  const Storage& storage = *saved.array.storage();
  if (storage.checked_version() != saved.version) {
    fail("backward through ", name, ": the ", storage.dtype, " ",
         saved.array.shape(),
         " tensor that it saved has since been modified by an in-place op, "
         "last by ",
         storage.last_writer, " (version ", storage.checked_version(),
         ", expected ", saved.version,
         "). Run the backward pass before the change, or change a clone()");
  }
  Tensor tensor = wrap(saved.array);
  if (is_grad_enabled()) {
    impl(tensor).history = saved.result < 0
                               ? saved.history
                               : Edge{shared_from_this(), saved.result};
  }
  return tensor;
}

void Node::free_saved(const NodeName& root) {
  if (!saved_.empty()) {
    saved_.clear();
    freed_by_ = root;
  }
}

uint64_t next_sequence() { return node_count; }

std::shared_ptr<Node> own(Node* node) {
  std::shared_ptr<Node> owner(node, delete_iteratively, Recycling<Node>());
  if (TapeWatcher* watcher = current_watcher()) {
    using_host_memory("the tape", [&] { watcher->on_node(owner); });
  }
  return owner;
}

}  // namespace tandem::internal
