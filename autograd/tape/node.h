// The tape: a node for each op whose result requires a gradient. Tensors own
// the nodes that made them, and nodes own those that made their inputs, so a
// history lives exactly as long as something can still differentiate it.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "autograd/tensor.h"
#include "tensor/array.h"
#include "tensor/runtime/recycled.h"

namespace tandem::internal {

class Node;
class NodeGroup;
struct Subarray;

// Where a gradient goes: one result of a node, or nowhere.
struct Edge {
  explicit operator bool() const { return node != nullptr; }

  std::shared_ptr<Node> node;
  int index = 0;
};

using Edges = absl::InlinedVector<Edge, 3>;

struct Hook {
  std::function<Tensor(const Tensor&)> function;
  bool removed = false;
};

using Hooks = std::vector<std::shared_ptr<Hook>>;

class Node : public std::enable_shared_from_this<Node> {
 public:
  // What a gradient for a result must look like, and who wants to see it.
  struct Result {
    Layout layout;
    DType dtype;
    Device device;
    std::shared_ptr<Hooks> hooks;
    std::weak_ptr<TensorImpl> retainer;
  };

  // A value kept for the backward pass.
  struct Saved {
    Array array;
    int64_t version = 0;
    Edge history;
    int result = -1;  // If it is this node's own: an edge would be a cycle.
  };

  Node(std::string name, Edges inputs);
  virtual ~Node() = default;

  static void* operator new(size_t bytes) { return take_block(bytes); }
  static void operator delete(void* node, size_t bytes) {
    give_block(node, bytes);
  }

  // Given a gradient for each result, some perhaps undefined, sets that of each
  // wanted input. It may leave one undefined, or broadcast, or of another type.
  virtual void backward(std::span<Tensor> gradients,
                        std::span<const bool> wanted,
                        std::span<Tensor> input_gradients) = 0;

  // Whether it stands for a leaf tensor and not for an op.
  virtual bool is_leaf() const { return false; }

  // If not null, the gradient that `backward` gives its one input is for this
  // part of the input, and that of the rest is zero.
  virtual const Subarray* part() const { return nullptr; }

  // Both return the slot to pass to `unpack`.
  int save(const Tensor& tensor, Edge history);
  int save_result(const Tensor& tensor, int index);

  // The saved tensor, with the history that it had then. Throws if it has been
  // freed or written to.
  Tensor unpack(int slot);

  void free_saved(const std::string& root);
  std::span<const Saved> saved() const { return saved_; }

  const std::string name;
  // Numbers grow with time, so every edge leads to a lower one.
  const uint64_t sequence;
  const Edges inputs;
  absl::InlinedVector<Result, 1> results;
  std::shared_ptr<NodeGroup> group;

 private:
  absl::InlinedVector<Saved, 2> saved_;
  std::string freed_by_;
};

// The sequence number that the next node will have, or a lower one.
uint64_t next_sequence();

// Takes ownership. Dropping the node frees its history without recursion,
// however long that is.
std::shared_ptr<Node> own(Node* node);

}  // namespace tandem::internal
