#include <optional>
#include <utility>

#include "compiler/passes/tuning/tuning.h"
#include "tensor/ir/matrices.h"

namespace tandem::internal::compiler {
namespace {

// A value's rows of `length` elements, once they are `pitch` apart.
struct Padding {
  // The same elements in the padded value, if strides can reach them there.
  std::optional<Layout> applied_to(Layout layout) const {
    int64_t reach = 0;  // Within a row.
    for (size_t d = 0; d < layout.shape.size(); ++d) {
      if (int64_t& stride = layout.strides[d]; stride % length == 0) {
        stride = stride / length * pitch;
      } else {
        reach += (layout.shape[d] - 1) * stride;
      }
    }
    return reach < length ? std::optional(layout) : std::nullopt;
  }

  int64_t length, pitch;
};

bool takes_any_pitch(const Graph::Node& node) {
  const Op op = node.spec.op;
  return node.kind() != OpKind::kRoutine ||
         (op == Op::kMatmul && is_floating(node.spec.dtype)) ||
         op == Op::kCrossEntropy || op == Op::kCrossEntropyGrad;
}

// Calls visit(ref, layout) for each of the node's arrays.
template <class Visit>
void for_each_array(Graph::Node& node, Visit visit) {
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i].is_array()) {
      visit(node.inputs[i], node.spec.inputs[i].layout);
    }
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    visit(node.outputs[i], node.spec.outputs[i].layout);
  }
}

class Padder {
 public:
  explicit Padder(Graph& graph)
      : graph_(graph),
        is_fixed_(graph.values.size()),
        accesses_(graph.values.size()) {
    const std::vector<bool> survives =
        surviving_storages(graph.values, graph.outputs);
    for (size_t i = 0; i < graph.values.size(); ++i) {
      is_fixed_[i] =
          graph.values[i].is_input || survives[graph.values[i].storage];
    }
    for (Graph::Node& node : graph.nodes) {
      for_each_array(node, [&](const ValueRef& ref, Layout& layout) {
        accesses_[ref.value].push_back({&node, &layout});
        if (!ref.is_whole() || !takes_any_pitch(node)) {
          is_fixed_[ref.value] = true;
        }
      });
      if (node.kind() == OpKind::kReduction) {  // Its output must be dense.
        is_fixed_[node.output().value] = true;
      }
      if (node.base != kNone) {
        is_fixed_[node.base] = true;
      }
    }
  }

  // Also pads the values of its size that it meets in kernels, as in the sum of
  // a product and a bias, so that the rows of all are aligned alike.
  void pad_with_neighbours(int first, Padding padding) {
    const int64_t size = graph_.values[first].size;
    for (std::vector<int> waiting{first}; !waiting.empty();) {
      const int value = waiting.back();
      waiting.pop_back();
      if (graph_.values[value].size != size || !try_to_pad(value, padding)) {
        continue;
      }
      for (const Access& access : accesses_[value]) {
        if (access.node->kind() != OpKind::kRoutine) {
          for_each_array(*access.node, [&](const ValueRef& ref, Layout&) {
            waiting.push_back(ref.value);
          });
        }
      }
    }
  }

 private:
  struct Access {
    Graph::Node* node;
    Layout* layout;
  };

  bool try_to_pad(int value, Padding padding) {
    int64_t& size = graph_.values[value].size;
    if (is_fixed_[value] || size % padding.length != 0) {
      return false;
    }
    std::vector<Layout> padded;
    for (const auto& [node, layout] : accesses_[value]) {
      const std::optional<Layout> moved = padding.applied_to(*layout);
      if (!moved || (node->kind() == OpKind::kRoutine &&
                     !stays_readable(*node, *layout, padding))) {
        return false;
      }
      padded.push_back(*moved);
    }
    for (size_t i = 0; i < padded.size(); ++i) {
      *accesses_[value][i].layout = padded[i];
    }
    size = size / padding.length * padding.pitch;
    is_fixed_[value] = true;
    return true;
  }

  // A routine needs the rows to be those of its matrices.
  static bool stays_readable(const Graph::Node& node, const Layout& layout,
                             Padding padding) {
    if (node.spec.op == Op::kMatmul) {
      return Matrices(layout).leading == padding.length;
    }
    const bool are_logits = &layout == &node.spec.inputs[0].layout;
    const bool is_gradient = node.spec.op == Op::kCrossEntropyGrad &&
                             &layout == &node.spec.output().layout;
    return (are_logits || is_gradient) && layout.shape[1] == padding.length;
  }

  Graph& graph_;
  std::vector<bool> is_fixed_;  // Values whose layout must stay.
  std::vector<std::vector<Access>> accesses_;
};

}  // namespace

Graph pad_rows(Graph graph, LimitsOf limits) {
  std::optional<Padder> padder;
  for (Graph::Node& node : graph.nodes) {
    const auto ask =
        limits(graph.values[node.output().value].device).leading_multiple;
    if (node.spec.op != Op::kMatmul || ask == nullptr) {
      continue;
    }
    const int64_t multiple = ask(node.spec);
    for_each_array(node, [&](const ValueRef& ref, const Layout& layout) {
      if (const int64_t length = Matrices(layout).leading;
          length % multiple != 0) {
        (padder ? *padder : padder.emplace(graph))
            .pad_with_neighbours(ref.value,
                                 {length, padded_to(length, multiple)});
      }
    });
  }
  return graph;
}

}  // namespace tandem::internal::compiler
