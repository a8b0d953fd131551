#include <optional>
#include <utility>

#include "compiler/passes/tuning/tuning.h"
#include "tensor/ir/kernel_builder.h"

namespace tandem::internal::compiler {
namespace {

// About as many cheap ops as it costs to read their result from memory.
constexpr int kMaxChain = 4;
// A value too large to stay in cache is worth a longer chain, and costlier ops
// such as sigmoid.
constexpr int kMaxUncachedChain = 8;

// The values that end up in memory whatever is fused.
std::vector<bool> stored_anyway(const Graph& graph) {
  std::vector<bool> stored = graph.output_flags();
  for (const Graph::Node& node : graph.nodes) {
    if (node.kind() == OpKind::kRoutine) {
      node.for_each_dependency([&](int value) { stored[value] = true; });
    } else if (node.base != kNone) {
      stored[node.base] = true;
    }
  }
  return stored;
}

// For each value, how many routines come before its last reader.
std::vector<int> find_last_eras(const Graph& graph) {
  std::vector<int> eras(graph.values.size());
  int era = 0;
  for (const Graph::Node& node : graph.nodes) {
    node.for_each_dependency([&](int value) { eras[value] = era; });
    era += node.kind() == OpKind::kRoutine ? 1 : 0;
  }
  return eras;
}

class Duplicator {
 public:
  Duplicator(Graph& graph, LimitsOf limits)
      : graph_(graph),
        limits_(limits),
        last_eras_(find_last_eras(graph)),
        recipes_(graph.values.size()) {
    const std::vector<bool> stored = stored_anyway(graph);
    const std::vector<Graph::Node> originals = std::exchange(graph.nodes, {});
    for (const Graph::Node& node : originals) {
      if (node.kind() == OpKind::kRoutine) {
        graph.nodes.push_back(node);
        ++era_;
        continue;
      }
      const Walks walks(node.spec);
      if (!stored[node.output().value]) {
        recipes_[node.output().value] = make_recipe(node, walks);
      }
      emit(node, walks);
    }
  }

 private:
  // How to compute a value again: the last node of a chain of `length` ops.
  struct Recipe {
    const Graph::Node* node;
    Walks walks;
    int length;
    int era;    // How many routines came before it.
    int large;  // Its input that is as large as the result, if any.
  };

  // Recomputing must not read, or keep alive, more than the result itself: so
  // at most one input is as large as the result, and none is larger.
  std::optional<Recipe> make_recipe(const Graph::Node& node,
                                    const Walks& walks) const {
    const Value& result = graph_.values[node.output().value];
    const bool uncached =
        result.bytes() >= limits_(result.device).min_uncached_bytes &&
        widened(result.dtype) == DType::kFloat32;
    if (!(info(node.spec.op).cheap ||
          (uncached && node.kind() == OpKind::kPointwise)) ||
        !node.output().is_whole() || result.size == 1) {
      return std::nullopt;
    }
    int large = kNone;
    int length = 1;
    for (const ValueRef& input : node.inputs) {
      if (!input.is_array() || graph_.values[input.value].size < result.size) {
        continue;
      }
      if ((large != kNone && large != input.value) ||
          graph_.values[input.value].bytes() > result.bytes()) {
        return std::nullopt;
      }
      large = input.value;
      length += recipes_[large] ? recipes_[large]->length : 0;
    }
    return length <= (uncached ? kMaxUncachedChain : kMaxChain)
               ? std::optional(Recipe{&node, walks, length, era_, large})
               : std::nullopt;
  }

  // An expensive op is recomputed only for a reader beyond a routine, and only
  // if its input stays alive until then anyway, as in the backward pass of `x *
  // x.sigmoid()`.
  bool pays(const Recipe& recipe) const {
    return info(recipe.node->spec.op).cheap ||
           (era_ > recipe.era && recipe.large != kNone &&
            last_eras_[recipe.large] >= era_);
  }

  // Appends the node, after copies of the recipes that can fuse into it.
  void emit(Graph::Node node, const Walks& walks) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      ValueRef& input = node.inputs[i];
      if (!input.is_whole()) {
        continue;
      }
      const std::optional<Recipe>& recipe = recipes_[input.value];
      if (recipe && pays(*recipe) && recipe->walks.output == walks.inputs[i] &&
          common_loops(recipe->walks.loops, walks.loops)) {
        Graph::Node copy = *recipe->node;
        Value temporary = graph_.values[input.value];
        temporary.storage = copy.outputs[0].value = input.value =
            static_cast<int>(graph_.values.size());
        graph_.values.push_back(temporary);
        emit(std::move(copy), recipe->walks);
      }
    }
    graph_.nodes.push_back(std::move(node));
  }

  Graph& graph_;
  LimitsOf limits_;
  const std::vector<int> last_eras_;
  int era_ = 0;                                 // The routines so far.
  std::vector<std::optional<Recipe>> recipes_;  // For the original values.
};

}  // namespace

Graph duplicate_cheap_ops(Graph graph, LimitsOf limits) {
  const Duplicator duplicator(graph, limits);
  return graph;
}

}  // namespace tandem::internal::compiler
