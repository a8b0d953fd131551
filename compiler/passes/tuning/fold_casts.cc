#include <algorithm>
#include <utility>

#include "compiler/passes/tuning/tuning.h"

namespace tandem::internal::compiler {
namespace {

// Each product reads twice the bytes, so with more of them one cast is cheaper.
constexpr int kMaxProducts = 4;

// Whether the node converts each element of a value to its place in another.
bool is_cast(const Graph::Node& node, DType from, DType to,
             const std::vector<Value>& values) {
  if (node.spec.op != Op::kCopy || !node.inputs[0].is_whole() ||
      !node.output().is_whole()) {
    return false;
  }
  const Value& source = values[node.inputs[0].value];
  const Value& result = values[node.output().value];
  return source.dtype == from && result.dtype == to &&
         source.size == result.size && result.storage == node.output().value &&
         equivalent(node.spec.inputs[0].layout, node.spec.output().layout);
}

class CastFolder {
 public:
  CastFolder(Graph& graph, LimitsOf limits)
      : graph_(graph),
        limits_(limits),
        producers_(graph.producers()),
        is_output_(graph.output_flags()),
        readers_(graph.values.size()),
        writers_(graph.values.size()) {
    for (int i = 0; i < std::ssize(graph.nodes); ++i) {
      graph.nodes[i].for_each_dependency(
          [&](int value) { readers_[value].push_back(i); });
      writers_[graph.values[graph.nodes[i].output().value].storage].push_back(
          i);
    }
  }

  // These return whether the cast is no longer needed.
  bool fold_into_readers(int index) {
    const Graph::Node& cast = graph_.nodes[index];
    if (!is_cast(cast, DType::kFloat32, DType::kBFloat16, graph_.values)) {
      return false;
    }
    const int wide = cast.inputs[0].value, half = cast.output().value;
    const std::vector<int>& readers = readers_[half];
    const auto takes_it = [&](int reader) {
      const Graph::Node& node = graph_.nodes[reader];
      return rounds(node) && node.inputs[0].value != half &&
             node.inputs[1].value == half;
    };
    const auto overwrites_it = [&](int writer) {
      return writer > index && writer < readers.back();
    };
    // Only a value that is in memory anyway, such as a weight.
    if (!(graph_.values[wide].is_input || is_output_[wide]) ||
        is_output_[half] || readers.empty() || readers.size() > kMaxProducts ||
        !std::ranges::all_of(readers, takes_it) ||
        std::ranges::any_of(writers_[graph_.values[wide].storage],
                            overwrites_it)) {
      return false;
    }
    for (const int reader : readers) {
      graph_.nodes[reader].inputs[1].value = wide;
      graph_.nodes[reader].spec.inputs[1].dtype = DType::kFloat32;
    }
    return true;
  }

  bool fold_into_producer(int index) {
    const Graph::Node& cast = graph_.nodes[index];
    if (!is_cast(cast, DType::kBFloat16, DType::kFloat32, graph_.values)) {
      return false;
    }
    const int half = cast.inputs[0].value, wide = cast.output().value;
    if (!is_output_[wide] || is_output_[half] || readers_[half].size() > 1 ||
        producers_[half] == kNone || !rounds(graph_.nodes[producers_[half]])) {
      return false;
    }
    Graph::Node& product = graph_.nodes[producers_[half]];
    product.outputs[0].value = wide;
    product.spec.outputs[0].dtype = DType::kFloat32;
    return true;
  }

 private:
  bool rounds(const Graph::Node& node) const {
    const auto ask =
        limits_(graph_.values[node.output().value].device).rounds_float32;
    return ask != nullptr && ask(node.spec);
  }

  Graph& graph_;
  LimitsOf limits_;
  const std::vector<int> producers_;
  const std::vector<bool> is_output_;
  std::vector<std::vector<int>> readers_;  // Of each value.
  std::vector<std::vector<int>> writers_;  // Of each storage.
};

}  // namespace

Graph fold_casts(Graph graph, LimitsOf limits) {
  CastFolder folder(graph, limits);
  std::vector<bool> folded(graph.nodes.size());
  for (int i = 0; i < std::ssize(graph.nodes); ++i) {
    folded[i] = folder.fold_into_readers(i) || folder.fold_into_producer(i);
  }
  size_t index = 0;
  for (Graph::Node& node : std::exchange(graph.nodes, {})) {
    if (!folded[index++]) {
      graph.nodes.push_back(std::move(node));
    }
  }
  return graph;
}

}  // namespace tandem::internal::compiler
