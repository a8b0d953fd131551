// A stretch of tape without its data. Calls that leave the same *signature*
// share one form, so its boundary and its report are worked out only once.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "autograd/tape/node_group.h"
#include "compiler/backward/detach_none_gradients.h"

namespace tandem::internal::compiler {

// The live nodes that a region has made, and the tensors with a history that it
// has used.
struct LiveTape {
  struct Input {
    ResultRef result;  // It may be gone, unless a member has an edge to it.
    NodeName op;
    InternedLayout layout;
    DType dtype;
    Device device;
    int argument;  // Its position if it was passed to the call, or else -1.
  };

  // In `edges`: no edge. Otherwise n is member n, and ~n is input n.
  static constexpr int kNoEdge = INT32_MAX;

  RecycledVector<std::shared_ptr<Node>> members;  // The oldest first.
  RecycledVector<int> edges;    // Those of each member in turn.
  RecycledVector<int> outputs;  // The members that something else holds.
  RecycledVector<Input> inputs;
};

// Each member's op, edges and layouts, and each input's layout. The forward
// plan's key would not do: views, `detach` and `requires_grad` leave nothing in
// that.
Key signature(const LiveTape& tape);

// A tensor, as `explain` shows it.
struct TensorNote {
  std::string op;
  DType dtype;
  Shape shape;
  int argument = -1;
};

struct TapeForm {
  // Listing what every output reaches could take quadratic time.
  static constexpr size_t kMaxListed = 16;

  struct Output {
    int member;
    TensorNote note;
    RecycledVector<int> inputs;  // Those that a gradient from it can reach.
  };

  explicit TapeForm(const LiveTape& tape);

  size_t bytes() const;

  int64_t serial;  // No other form ever has the same.
  TapeSlice slice;
  std::vector<bool> pure;     // For each member.
  RecycledVector<int> edges;  // The inputs that are not detached.

  std::vector<Output> outputs;  // The newest few, the oldest of them first.
  size_t unlisted_outputs;
  std::vector<TensorNote> inputs;
  std::vector<TensorNote> saved;
  std::vector<std::string> impure;  // Those members' names.
};

}  // namespace tandem::internal::compiler
