#include "compiler/backward/tape_log.h"

#include "autograd/tape/tracking.h"

namespace tandem::internal::compiler {

void TapeLog::on_node(const std::shared_ptr<Node>& node) {
  if (node->is_leaf()) {
    return;
  }
  // A long loop makes many nodes and keeps few.
  if (nodes_.size() == nodes_.capacity()) {
    std::erase_if(nodes_, [](const auto& old) { return old.expired(); });
    nodes_.reserve(2 * nodes_.size() + 64);
  }
  nodes_.push_back(node);
}

void TapeLog::on_use(const Edge& history) {
  if (history.node->sequence < first_sequence_ || history.node->is_leaf()) {
    input_number(history);
  }
}

void TapeLog::on_argument(int position, const Tensor& tensor) {
  if (const Edge history = watched_edge(tensor)) {
    const int number = input_number(history);
    inputs_[number].argument = position;
  }
}

int TapeLog::input_number(const Edge& history) {
  const Node& node = *history.node;
  const auto [entry, is_new] = input_numbers_.try_emplace(
      {node.sequence, history.index}, static_cast<int>(inputs_.size()));
  if (is_new) {
    const Node::Result& result = node.results[history.index];
    inputs_.push_back({node.name, result.dtype, result.layout.shape});
    if (node.is_leaf()) {
      leaves_.push_back(history.node);
    }
  }
  return entry->second;
}

SurvivingTape TapeLog::finish() && {
  SurvivingTape tape;
  HashMap<const Node*, int> numbers;
  std::vector<int64_t> holders;  // Of each member, other than members and us.
  for (const std::weak_ptr<Node>& logged : nodes_) {
    std::shared_ptr<Node> node = logged.lock();
    if (node == nullptr) {
      continue;
    }
    TapeSlice::Member& member = tape.slice.members.emplace_back();
    for (const Edge& edge : node->inputs) {
      if (const auto found = numbers.find(edge.node.get());
          found != numbers.end()) {
        member.members.push_back(found->second);
        --holders[found->second];
      } else if (edge) {
        member.inputs.push_back(input_number(edge));
        tape.inputs.resize(inputs_.size());
        tape.inputs[member.inputs.back()] = {edge.node.get(), edge.index};
      }
    }
    for (const Node::Saved& saved : node->saved()) {
      if (const auto found = numbers.find(saved.history.node.get());
          found != numbers.end()) {
        --holders[found->second];
      }
    }
    numbers[node.get()] = static_cast<int>(holders.size());
    holders.push_back(node.use_count() - 1);
    tape.members.push_back(std::move(node));
  }
  for (size_t i = 0; i < holders.size(); ++i) {
    tape.slice.members[i].is_output = holders[i] > 0;
  }
  tape.slice.input_count = static_cast<int>(inputs_.size());
  tape.inputs.resize(inputs_.size());
  tape.input_notes = std::move(inputs_);
  return tape;
}

}  // namespace tandem::internal::compiler
