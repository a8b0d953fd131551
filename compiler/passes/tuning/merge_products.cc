#include <algorithm>
#include <utility>

#include "compiler/passes/tuning/tuning.h"
#include "tensor/ir/matrices.h"
#include "tensor/runtime/hash_map.h"

namespace tandem::internal::compiler {
namespace {

// Merging fewer matmuls gains too little to justify rounding unlike eager mode.
constexpr size_t kMinProducts = 4;
// Operands stay alive until the merged product runs. So each pair is at most
// this many times as large as its result, and a long sum is cut into several.
constexpr int64_t kMaxOperandRatio = 2;

// ((start + product) + product) + ..., where nothing else reads the products or
// the partial sums. Nodes are given by their indices.
struct Chain {
  std::vector<int> products;
  std::vector<int> adds;
  int start;  // A value, or kNone if the chain starts with a product.
  int64_t depth = 0;
};

class Merger {
 public:
  Merger(Graph& graph, LimitsOf limits)
      : graph_(graph),
        limits_(limits),
        producers_(graph.producers()),
        uses_(graph.values.size()),
        merged_(graph.nodes.size()) {
    for (const Graph::Node& node : graph.nodes) {
      node.for_each_dependency([&](int value) { ++uses_[value]; });
    }
    for (int value : graph.outputs) {
      ++uses_[value];
    }
  }

  void run() && {
    for (int i = 0; i < std::ssize(graph_.nodes); ++i) {
      if (adds_whole_values(graph_.nodes[i])) {
        link(i);
      }
    }
    std::vector<Graph::Node> nodes;
    std::vector<int> places(graph_.nodes.size(), kNone);  // Chain ending here.
    for (int c = 0; c < std::ssize(chains_); ++c) {
      if (const Chain& chain = chains_[c];
          chain.products.size() >= kMinProducts) {
        for (const auto* members : {&chain.products, &chain.adds}) {
          std::ranges::for_each(*members, [&](int i) { merged_[i] = true; });
        }
        places[chain.adds.back()] = c;
      }
    }
    for (size_t i = 0; i < graph_.nodes.size(); ++i) {
      if (places[i] != kNone) {
        emit(chains_[places[i]], nodes);
      } else if (!merged_[i]) {
        nodes.push_back(std::move(graph_.nodes[i]));
      }
    }
    graph_.nodes = std::move(nodes);
  }

 private:
  // Whether it adds two values element by element, as they lie in memory.
  bool adds_whole_values(const Graph::Node& node) const {
    const OpSpec& spec = node.spec;
    const auto is_like_output = [&](const OperandType& operand) {
      return operand.dtype == DType::kFloat32 && !operand.is_scalar &&
             equivalent(operand.layout, spec.output().layout);
    };
    return spec.op == Op::kAdd && spec.dtype == DType::kFloat32 &&
           is_like_output(spec.output()) && node.output().is_whole() &&
           std::ranges::all_of(node.inputs, &ValueRef::is_whole) &&
           std::ranges::all_of(spec.inputs, is_like_output);
  }

  // The producer of `value` if it is a thin matmul with one use, else kNone.
  int thin_product(int value) const {
    const int index = producers_[value];
    if (index == kNone || uses_[value] != 1 || max_depth(index) == 0) {
      return kNone;
    }
    const OpSpec& spec = graph_.nodes[index].spec;
    if (spec.op != Op::kMatmul ||
        spec.attributes.as<MatmulAttributes>().allow_reordered_sums == 0) {
      return kNone;
    }
    const Shape& shape = shape_of(index);
    return shape[0] == 1 && depth_of(index) * (shape[1] + shape[2]) <=
                                kMaxOperandRatio * numel(shape)
               ? index
               : kNone;
  }

  const Shape& shape_of(int product) const {
    return graph_.nodes[product].spec.output().layout.shape;
  }
  int64_t depth_of(int product) const {
    return graph_.nodes[product].spec.inputs[0].layout.shape[2];
  }

  int64_t max_depth(int node) const {
    const Value& result = graph_.values[graph_.nodes[node].output().value];
    return limits_(result.device).max_merged_depth;
  }

  bool extend(Chain& chain, int product) const {
    if (!chain.products.empty() &&
        (shape_of(product) != shape_of(chain.products[0]) ||
         chain.depth + depth_of(product) > max_depth(product))) {
      return false;
    }
    chain.products.push_back(product);
    chain.depth += depth_of(product);
    return true;
  }

  void link(int add) {
    const Graph::Node& node = graph_.nodes[add];
    const size_t side = thin_product(node.inputs[1].value) != kNone ? 1 : 0;
    const int product = thin_product(node.inputs[side].value);
    if (product == kNone) {
      return;
    }
    const int other = node.inputs[1 - side].value;
    const auto found = chain_of_.find(other);
    size_t number = chains_.size();
    if (found != chain_of_.end() && uses_[other] == 1 &&
        extend(chains_[found->second], product)) {
      number = found->second;
    } else {
      Chain& chain = chains_.emplace_back(Chain{.start = other});
      extend(chain, product);
      if (const int first = thin_product(other);
          first != kNone && extend(chain, first)) {
        std::ranges::reverse(chain.products);
        chain.start = kNone;
      }
    }
    chains_[number].adds.push_back(add);
    chain_of_[node.output().value] = number;
  }

  void emit(const Chain& chain, std::vector<Graph::Node>& nodes) {
    Graph::Node add = graph_.nodes[chain.adds.back()];
    Graph::Node sum{{.op = Op::kMatmulSum,
                     .outputs = graph_.nodes[chain.products[0]].spec.outputs}};
    for (int index : chain.products) {
      const Graph::Node& product = graph_.nodes[index];
      for (size_t i : {0, 1}) {
        sum.spec.inputs.push_back(product.spec.inputs[i]);
        sum.inputs.push_back(product.inputs[i]);
      }
    }
    if (chain.start == kNone) {
      sum.outputs = add.outputs;
      nodes.push_back(std::move(sum));
      return;
    }
    Value total = graph_.values[add.output().value];
    total.storage = static_cast<int>(graph_.values.size());
    graph_.values.push_back(total);
    sum.outputs = {{total.storage}};
    add.inputs = {{chain.start}, {total.storage}};
    nodes.push_back(std::move(sum));
    nodes.push_back(std::move(add));
  }

  Graph& graph_;
  LimitsOf limits_;
  const std::vector<int> producers_;
  std::vector<int> uses_;     // Of each value.
  std::vector<bool> merged_;  // For each node.
  std::vector<Chain> chains_;
  HashMap<int, size_t> chain_of_;  // For each partial sum.
};

}  // namespace

Graph merge_products(Graph graph, LimitsOf limits) {
  Merger(graph, limits).run();
  return graph;
}

}  // namespace tandem::internal::compiler
