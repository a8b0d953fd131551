// The tape: a node for each op whose result requires a gradient. Tensors own
// the nodes that made them, and nodes own those that made their inputs, so a
// history lives exactly as long as something can still differentiate it.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "autograd/tape/node_name.h"
#include "autograd/tensor.h"
#include "tensor/core/array.h"
#include "tensor/ir/op_spec.h"
#include "tensor/runtime/recycled.h"

namespace tandem::internal {

class Node;
class NodeGroup;
class Recomputation;
struct Subarray;

// Where a gradient goes: one result of a node, or nowhere.
struct Edge {
  explicit operator bool() const { return node != nullptr; }

  std::shared_ptr<Node> node;
  int index = 0;
};

using Edges = absl::InlinedVector<Edge, 3, Recycling<Edge>>;

struct Hook {
  std::function<Tensor(const Tensor&)> function;
  bool removed = false;
  void* python_object = nullptr;  // What `function` holds, for Python's GC.
};

using Hooks = std::vector<std::shared_ptr<Hook>>;

class Node : public std::enable_shared_from_this<Node> {
 public:
  // What a gradient for a result must look like, and who wants to see it.
  struct Result {
    bool has_hooks() const;

    InternedLayout layout;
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
    // If set, `array` is blank until that has run.
    std::shared_ptr<Recomputation> recomputation;
  };

  Node(NodeName name, Edges inputs);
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

  // A node is *pure* if the ops that `backward` applies depend only on the
  // layouts and types of its gradients, results, inputs and saved tensors, on
  // which inputs are wanted, and on the words that this appends. It passes its
  // saved scalars on to ops, and never looks at them. The compiler remembers
  // such ops, and repeats them without calling `backward`.
  virtual bool describe_if_pure(Key& /*key*/) const { return false; }

  // Whether it stands for a leaf tensor and not for an op.
  virtual bool is_leaf() const { return false; }

  // If not null, the gradient that `backward` gives its one input is for this
  // part of the input, and that of the rest is zero. Its offset is then scalar
  // 0.
  virtual const Subarray* part() const { return nullptr; }

  // If not null, `backward` leaves the gradient of this input undefined, but it
  // counts as zero. The engine then gives zeros to the leaves behind it, and
  // does not compute its way there.
  virtual const Edge* zero_input() const { return nullptr; }

  // Both return the slot to pass to `unpack`.
  int save(const Tensor& tensor, Edge history);
  int save_result(const Tensor& tensor, int index);

  void save_scalar(Scalar scalar) {
    scalars_.push_back(ScalarTag::set(scalar, scalars_.size()));
  }
  std::span<const Scalar> scalars() const { return scalars_; }

  // The saved tensor, with the history that it had then. Throws if it has been
  // freed or written to.
  Tensor unpack(size_t slot);

  void free_saved(const NodeName& root);
  std::span<const Saved> saved() const { return saved_; }
  std::span<Saved> saved() { return absl::MakeSpan(saved_); }

  const NodeName name;
  // Numbers grow with time, so every edge leads to a lower one.
  const uint64_t sequence;
  const Edges inputs;
  absl::InlinedVector<Result, 1, Recycling<Result>> results;
  std::shared_ptr<NodeGroup> group;
  int place = 0;                    // Among the members of its group.
  bool has_zero_curvature = false;  // See with_zero_curvature().

 private:
  absl::InlinedVector<Saved, 2, Recycling<Saved>> saved_;
  absl::InlinedVector<Scalar, 1, Recycling<Scalar>> scalars_;
  std::optional<NodeName> freed_by_;
};

// The sequence number that the next node will have, or a lower one.
uint64_t next_sequence();

// Takes ownership. Dropping the node frees its history without recursion,
// however long that is.
std::shared_ptr<Node> own(Node* node);

}  // namespace tandem::internal
