// Watches the tape during a compiled call, and wraps what is left of it in a
// FusedNode: when the call ends, and before each backward pass inside it. It
// keeps no history alive.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "autograd/tape/node_group.h"
#include "compiler/backward/tape_form.h"
#include "tensor/runtime/hash_map.h"

namespace tandem::internal::compiler {

class CompiledFunction;

// The forms of the FusedNodes that one call made: all that `explain` needs.
struct CallReport {
  static constexpr size_t kMaxForms = 8;

  RecycledVector<std::shared_ptr<const TapeForm>> forms;
  int64_t unlisted_forms = 0;
};

class TapeLog final : public TapeWatcher {
 public:
  explicit TapeLog(CompiledFunction& compiled) : compiled_(compiled) {}

  void on_node(const std::shared_ptr<Node>& node) override;
  void on_use(const Edge& history) override;
  void on_backward(bool create_graph) override;
  void on_ungrouped(const char* obstacle) override;
  void on_argument(int position, const Tensor& tensor);

  CallReport finish() &&;

 private:
  // What has been seen since the last FusedNode was made.
  struct Stretch {
    uint64_t first_sequence = next_sequence();
    RecycledVector<std::weak_ptr<Node>> nodes;
    Numbering<std::pair<uint64_t, int>> input_numbers;
    RecycledVector<LiveTape::Input> inputs;
    // A leaf would look like a new input each time its node was made again.
    RecycledVector<std::shared_ptr<Node>> leaves;
  };

  struct Argument {
    uint64_t sequence;
    int index, position;
  };

  int input_number(const Edge& history);
  LiveTape live_tape();
  void seal();

  CompiledFunction& compiled_;
  Stretch stretch_;
  RecycledVector<Argument> arguments_;
  CallReport report_;
};

}  // namespace tandem::internal::compiler
