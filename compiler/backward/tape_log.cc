#include "compiler/backward/tape_log.h"

#include <algorithm>

#include "autograd/tape/tracking.h"
#include "compiler/backward/fused_node.h"
#include "compiler/record/compiled_function.h"
#include "compiler/record/recording.h"

namespace tandem::internal::compiler {

void TapeLog::on_node(const std::shared_ptr<Node>& node) {
  if (node->is_leaf()) {
    return;
  }
  // A long loop makes many nodes and keeps few.
  auto& nodes = stretch_.nodes;
  if (nodes.size() == nodes.capacity()) {
    std::erase_if(nodes, [](const auto& old) { return old.expired(); });
    nodes.reserve(2 * nodes.size() + 64);
  }
  nodes.push_back(node);
}

void TapeLog::on_use(const Edge& history) {
  if (history.node->sequence < stretch_.first_sequence ||
      history.node->is_leaf()) {
    input_number(history);
  }
}

// A pass with create_graph walks anyway, and its nodes belong with these.
void TapeLog::on_backward(bool create_graph) {
  if (Recording* recording = Recording::current()) {
    recording->disturb("it holds a backward pass of its own");
  }
  if (!create_graph) {
    seal();
  }
}

void TapeLog::on_ungrouped(const char* obstacle) {
  compiled_.cache().count_outcome(
      {FusedNode::kWork,
       obstacle != nullptr ? obstacle : "eager code made that history"});
}

void TapeLog::on_argument(int position, const Tensor& tensor) {
  if (const Edge history = watched_edge(tensor)) {
    arguments_.push_back({history.node->sequence, history.index, position});
    input_number(history);
  }
}

CallReport TapeLog::finish() && {
  seal();
  return std::move(report_);
}

int TapeLog::input_number(const Edge& history) {
  Node& node = *history.node;
  auto& inputs = stretch_.inputs;
  if (inputs.size() == inputs.capacity()) {  // Nothing may throw further down.
    inputs.reserve(2 * inputs.size() + 16);
    stretch_.leaves.reserve(inputs.capacity());
  }
  const int number =
      stretch_.input_numbers.number({node.sequence, history.index});
  if (number == std::ssize(inputs)) {
    const auto passed = std::ranges::find_if(arguments_, [&](const auto& one) {
      return one.sequence == node.sequence && one.index == history.index;
    });
    const Node::Result& result = node.results[history.index];
    inputs.push_back({{&node, history.index},
                      node.name,
                      result.layout,
                      result.dtype,
                      result.device,
                      passed != arguments_.end() ? passed->position : -1});
    if (node.is_leaf()) {
      stretch_.leaves.push_back(history.node);
    }
  }
  return number;
}

LiveTape TapeLog::live_tape() {
  LiveTape tape;
  RecycledVector<int64_t>
      holders;  // Of each member, other than members and us.
  tape.members.reserve(stretch_.nodes.size());
  tape.edges.reserve(2 * stretch_.nodes.size());
  holders.reserve(stretch_.nodes.size());
  const auto is_member = [&](const Edge& edge) {
    return edge && edge.node->place < std::ssize(tape.members) &&
           tape.members[edge.node->place] == edge.node;
  };
  for (const std::weak_ptr<Node>& logged : stretch_.nodes) {
    std::shared_ptr<Node> node = logged.lock();
    if (node == nullptr || node->results.empty()) {
      continue;
    }
    for (const Edge& edge : node->inputs) {
      if (is_member(edge)) {
        tape.edges.push_back(edge.node->place);
        --holders[edge.node->place];
      } else {
        tape.edges.push_back(edge ? ~input_number(edge) : LiveTape::kNoEdge);
      }
    }
    for (const Node::Saved& saved : node->saved()) {
      if (is_member(saved.history)) {
        --holders[saved.history.node->place];
      }
    }
    node->place = static_cast<int>(holders.size());
    holders.push_back(node.use_count() - 1);
    tape.members.push_back(std::move(node));
  }
  for (int member = 0; member < std::ssize(holders); ++member) {
    if (holders[member] > 0) {
      tape.outputs.push_back(member);
    }
  }
  return tape;
}

void TapeLog::seal() {
  LiveTape tape = live_tape();
  if (tape.members.empty()) {
    return;
  }
  tape.inputs = std::exchange(stretch_, {}).inputs;
  std::shared_ptr<const TapeForm> form = compiled_.forms().find_or_make(
      signature(tape), [&] { return std::make_shared<TapeForm>(tape); });
  const std::shared_ptr<NodeGroup> fused =
      make_recycled<FusedNode>(compiled_.shared_from_this(), form, tape);
  for (const std::shared_ptr<Node>& member : tape.members) {
    member->group = fused;
  }
  if (report_.forms.size() < CallReport::kMaxForms) {
    report_.forms.push_back(std::move(form));
  } else {
    ++report_.unlisted_forms;
  }
}

}  // namespace tandem::internal::compiler
