#include "compiler/graph.h"

#include "absl/strings/str_cat.h"

namespace tandem::internal::compiler {
namespace {

std::string to_string(const ValueRef& ref) {
  if (!ref.is_array()) {
    return absl::StrCat("$", ref.immediate);
  }
  return ref.is_whole()
             ? absl::StrCat("%", ref.value)
             : absl::StrCat("%", ref.value, "[$", ref.immediate, "]");
}

}  // namespace

std::vector<int> Graph::producers() const {
  std::vector<int> result(values.size(), kNone);
  for (int i = 0; i < std::ssize(nodes); ++i) {
    for (const ValueRef& output : nodes[i].outputs) {
      result[output.value] = i;
    }
  }
  return result;
}

std::vector<bool> Graph::output_flags() const {
  std::vector<bool> flags(values.size());
  for (int value : outputs) {
    flags[value] = true;
  }
  return flags;
}

std::vector<bool> surviving_storages(const std::vector<Value>& values,
                                     const std::vector<int>& outputs) {
  std::vector<bool> flags(values.size());
  for (int value : outputs) {
    flags[values[value].storage] = true;
  }
  return flags;
}

std::string to_string(const Graph& graph) {
  std::string text;
  for (const Graph::Node& node : graph.nodes) {
    for (const ValueRef& output : node.outputs) {
      absl::StrAppend(&text, to_string(output), " ");
    }
    absl::StrAppend(&text, "= ", info(node.spec.op).name);
    for (const ValueRef& input : node.inputs) {
      absl::StrAppend(&text, " ", to_string(input));
    }
    if (node.base != kNone) {
      absl::StrAppend(&text, " over %", node.base);
    }
    for (int value : node.settled) {
      absl::StrAppend(&text, " after %", value);
    }
    text += '\n';
  }
  text += "return";
  for (int value : graph.outputs) {
    absl::StrAppend(&text, " %", value);
  }
  return text;
}

}  // namespace tandem::internal::compiler
