#include "compiler/backward/tape_form.h"

#include <algorithm>
#include <atomic>
#include <span>
#include <string_view>
#include <typeinfo>

namespace tandem::internal::compiler {
namespace {

std::atomic<int64_t> form_count = 0;

void encode_name(const NodeName& name, Key& key) {
  if (name.is_literal()) {
    return key.push_back(reinterpret_cast<intptr_t>(name.c_str()));
  }
  const std::string_view text = name.c_str();
  key.push_back(std::ssize(text));
  key.insert(key.end(), text.begin(), text.end());
}

void encode_member(const Node& node, const int*& edge, Key& key) {
  key.push_back(reinterpret_cast<intptr_t>(&typeid(node)));
  encode_name(node.name, key);
  const bool pure = node.describe_if_pure(key);
  key.push_back(
      Fields::pack(pure, node.saved().size(), std::ssize(node.inputs)));
  for (const Edge& input : node.inputs) {
    key.push_back(int64_t{*edge++} << 32 | input.index);
  }
  key.push_back(std::ssize(node.results));
  for (const Node::Result& result : node.results) {
    encode_type(result.dtype, result.layout, key);
    key.push_back(result.device.index());
  }
  for (const Node::Saved& saved : node.saved()) {
    saved.array.defined()
        ? encode_type(saved.array.dtype(), saved.array.interned_layout(), key)
        : key.push_back(-1);
  }
}

}  // namespace

Key signature(const LiveTape& tape) {
  Key key;
  key.reserve(12 * tape.members.size() + 4 * tape.inputs.size() + 16);
  key.push_back(std::ssize(tape.members));
  const int* edge = tape.edges.data();
  for (const std::shared_ptr<Node>& member : tape.members) {
    encode_member(*member, edge, key);
  }
  key.push_back(std::ssize(tape.inputs));
  for (const LiveTape::Input& input : tape.inputs) {
    encode_name(input.op, key);
    encode_type(input.dtype, input.layout, key);
    key.push_back(Fields::pack(input.device.index(), 0, input.argument));
  }
  key.insert(key.end(), tape.outputs.begin(), tape.outputs.end());
  return key;
}

TapeForm::TapeForm(const LiveTape& tape)
    : serial(form_count++),
      unlisted_outputs(tape.outputs.size() -
                       std::min(tape.outputs.size(), kMaxListed)) {
  const int* edge = tape.edges.data();
  for (const std::shared_ptr<Node>& node : tape.members) {
    TapeSlice::Member& member = slice.members.emplace_back();
    for (const int* end = edge + node->inputs.size(); edge != end; ++edge) {
      if (*edge < 0) {
        member.inputs.push_back(~*edge);
      } else if (*edge != LiveTape::kNoEdge) {
        member.members.push_back(*edge);
      }
    }
    Key unused;
    pure.push_back(node->describe_if_pure(unused));
    if (!pure.back()) {
      impure.emplace_back(node->name.c_str());
    }
    for (const Node::Saved& kept : node->saved()) {
      if (const Array& array = kept.array; array.defined()) {
        saved.push_back({node->name.c_str(), array.dtype(), array.shape()});
      }
    }
  }
  edges = detach_none_gradients(slice, tape.outputs).inputs;
  for (const int member : std::span(tape.outputs).subspan(unlisted_outputs)) {
    const Node& node = *tape.members[member];
    const Node::Result& result = node.results[0];
    outputs.push_back({member,
                       {node.name.c_str(), result.dtype, result.layout->shape},
                       detach_none_gradients(slice, {&member, 1}).inputs});
  }
  for (const LiveTape::Input& input : tape.inputs) {
    inputs.push_back(
        {input.op.c_str(), input.dtype, input.layout->shape, input.argument});
  }
}

size_t TapeForm::bytes() const {
  constexpr size_t kMember = 128;
  return sizeof *this + kMember * slice.members.size() +
         sizeof(TensorNote) * (inputs.size() + saved.size()) +
         outputs.size() * (sizeof(Output) + sizeof(int) * inputs.size());
}

}  // namespace tandem::internal::compiler
