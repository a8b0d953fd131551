// Watches the tape during a compiled call, and afterwards tells what is left of
// it. It keeps no history alive.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "autograd/tape/node_group.h"
#include "compiler/backward/detach_none_gradients.h"
#include "tensor/runtime/hash_map.h"

namespace tandem::internal::compiler {

// A tensor, as `explain` shows it.
struct TensorNote {
  std::string op;
  DType dtype;
  Shape shape;
  int argument = -1;  // Its position, if it was passed to the call.
};

struct SurvivingTape {
  TapeSlice slice;
  std::vector<std::shared_ptr<Node>> members;
  std::vector<NodeGroup::Input> inputs;  // Null where no member has an edge.
  std::vector<TensorNote> input_notes;
};

class TapeLog final : public TapeWatcher {
 public:
  void on_node(const std::shared_ptr<Node>& node) override;
  void on_use(const Edge& history) override;
  void on_argument(int position, const Tensor& tensor);

  SurvivingTape finish() &&;

 private:
  int input_number(const Edge& history);

  const uint64_t first_sequence_ = next_sequence();
  std::vector<std::weak_ptr<Node>> nodes_;
  std::vector<TensorNote> inputs_;
  HashMap<std::pair<uint64_t, int>, int> input_numbers_;
  // A leaf would look like a new input each time its node was made again.
  std::vector<std::shared_ptr<Node>> leaves_;
};

}  // namespace tandem::internal::compiler
