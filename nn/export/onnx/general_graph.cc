#include "nn/export/onnx/general_graph.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "tensor/core/op_call.h"

namespace tandem::internal::onnx {
namespace {

bool same_weight(const OnnxNode& x, const OnnxNode& y) {
  const Array &a = x.weight, &b = y.weight;
  return a.shape() == b.shape() &&
         ((a.storage()->buffer == b.storage()->buffer &&
           a.offset() == b.offset() && a.layout() == b.layout()) ||
          elements_of(x) == elements_of(y));
}

bool alike(const OnnxNode& a, const OnnxNode& b) {
  return a.kind == b.kind && a.type == b.type && a.inputs == b.inputs &&
         a.attributes == b.attributes && a.result.dtype == b.result.dtype &&
         a.result.shape.size() == b.result.shape.size() &&
         a.numbers.size() == b.numbers.size() &&
         (a.kind != OnnxNode::Kind::kWeight || same_weight(a, b));
}

std::vector<Integers> points_of(const std::vector<OnnxGraph>& probes) {
  std::vector<Integers> points;
  points.reserve(probes.size());
  for (const OnnxGraph& probe : probes) {
    points.push_back(probe.point);
  }
  return points;
}

// Whether two numbers of a node are stored as the same.
bool same_number(const OnnxNode& node, Scalar a, Scalar b) {
  return scalar_word(a, node.result.dtype) == scalar_word(b, node.result.dtype);
}

}  // namespace

const char* first_difference(const OnnxGraph& a, const OnnxGraph& b) {
  const auto [in_a, in_b] = std::ranges::mismatch(a.nodes, b.nodes, alike);
  if (in_a != a.nodes.end() || in_b != b.nodes.end()) {
    return (in_b != b.nodes.end() ? in_b : in_a)->origin;
  }
  const auto node = [](const Port& port) { return port.value.node; };
  return std::ranges::equal(a.outputs, b.outputs, {}, node, node) ? nullptr
                                                                  : "an output";
}

const char* first_inequality(const OnnxGraph& a, const OnnxGraph& b) {
  if (const char* op = first_difference(a, b)) {
    return op;
  }
  const auto equal = [](const OnnxNode& x, const OnnxNode& y) {
    return x.result.shape == y.result.shape &&
           std::ranges::equal(x.numbers, y.numbers, [&](Scalar p, Scalar q) {
             return same_number(x, p, q);
           });
  };
  const auto in_b = std::ranges::mismatch(a.nodes, b.nodes, equal).in2;
  return in_b != b.nodes.end() ? in_b->origin : nullptr;
}

GeneralGraph::GeneralGraph(const std::vector<OnnxGraph>& probes)
    : first_(probes[0]),
      formulas_(points_of(probes)),
      rules_(first_.nodes.size()) {
  // The sizes come first, since a number is often that of a later result.
  for (const bool of_numbers : {false, true}) {
    for (const OnnxNode& node : first_.nodes) {
      const int place = node.result.node;
      const size_t count =
          of_numbers ? node.numbers.size() : node.result.shape.size();
      for (size_t i = 0; i < count; ++i) {
        Formulas::Values values;
        bool varies = false;
        for (const OnnxGraph& probe : probes) {
          const OnnxNode& own = probe.nodes[place];
          values.push_back(of_numbers ? own.numbers[i].to<double>()
                                      : own.result.shape[i]);
          varies |= of_numbers
                        ? !same_number(node, own.numbers[i], node.numbers[i])
                        : values.back() != values[0];
        }
        if (!varies) {
          continue;
        }
        const std::optional<int> formula = formulas_.find(
            values, of_numbers ? node.result.dtype : DType::kInt64);
        if (!formula) {
          throw Irregularity{node.origin, values};
        }
        (of_numbers ? rules_[place].numbers : rules_[place].sizes)[i] =
            *formula;
      }
    }
  }
}

OnnxGraph GeneralGraph::at(const Integers& point) const {
  const std::vector<double> values = formulas_.evaluate(point);
  OnnxGraph graph = first_;
  graph.point = point;
  for (OnnxNode& node : graph.nodes) {
    const Rules& rules = rules_[node.result.node];
    for (const auto& [d, formula] : rules.sizes) {
      node.result.shape[d] = convert<int64_t>(values[formula]);
    }
    for (const auto& [i, formula] : rules.numbers) {
      node.numbers[i] = formulas_[formula].kind == Formula::kRatio
                            ? Scalar(values[formula])
                            : Scalar(convert<int64_t>(values[formula]));
    }
  }
  return graph;
}

// Copies the first probe's graph, but for the numbers that vary.
class GeneralGraph::Builder {
 public:
  Builder(const GeneralGraph& general, const std::vector<std::string>& names)
      : general_(general), names_(names) {}

  OnnxGraph build() && {
    const OnnxGraph& first = general_.first_;
    std::vector<bool> is_new_shape(first.nodes.size());
    for (const OnnxNode& node : first.nodes) {
      if (node.type == "Reshape") {
        is_new_shape[node.inputs[1]] = true;
      }
    }
    for (OnnxNode node : first.nodes) {
      const int number = node.result.node;
      for (int& input : node.inputs) {
        input = values_[input].node;
      }
      values_.push_back(node.kind == OnnxNode::Kind::kNumbers
                            ? numbers(std::move(node), is_new_shape[number])
                            : graph_.add(std::move(node)));
      if (values_.size() <= first.inputs.size()) {
        graph_.inputs.push_back(port(first.inputs[number].value));
      }
    }
    for (const Port& output : first.outputs) {
      graph_.outputs.push_back(port(output.value));
    }
    return std::move(graph_);
  }

 private:
  Port port(const OnnxValue& value) const {
    Port port{values_[value.node],
              std::vector<std::string>(value.shape.size())};
    for (const auto& [d, formula] : general_.rules_[value.node].sizes) {
      port.symbols[d] = general_.formulas_.text(formula, names_);
    }
    return port;
  }

  OnnxValue numbers(OnnxNode node, bool is_new_shape) {
    const auto [place, dtype, shape] = node.result;
    const std::map<size_t, int>& varying = general_.rules_[place].numbers;
    if (varying.empty()) {
      return graph_.add(std::move(node));
    }
    if (is_new_shape && varying.size() == 1) {  // Reshape infers one size.
      node.numbers[varying.begin()->first] = -1;
      return graph_.add(std::move(node));
    }
    std::vector<OnnxValue> parts;
    Integers key;
    for (size_t i = 0; i < node.numbers.size(); ++i) {
      parts.push_back(varying.contains(i)
                          ? value_of(varying.at(i))
                          : constant(node.numbers[i].to<int64_t>()));
      key.push_back(parts.back().node);
    }
    const auto [list, is_new] = lists_.try_emplace(key, parts[0]);
    if (is_new && parts.size() > 1) {
      list->second = graph_.add("Concat", parts, DType::kInt64, shape,
                                {{"axis", int64_t{0}}});
    }
    return graph_.cast(graph_.reshape(list->second, shape), dtype);
  }

  // These three give a vector of one element.

  OnnxValue constant(int64_t number) {
    const auto [found, is_new] = constants_.try_emplace(number);
    return is_new ? found->second = graph_.sizes({number}) : found->second;
  }

  OnnxValue value_of(int formula) {
    if (!computed_.contains(formula)) {
      const OnnxValue value = compute(formula);
      computed_[formula] = value;
    }
    return computed_[formula];
  }

  OnnxValue compute(int number) {
    const Formula& f = general_.formulas_[number];
    const auto times = [&](int64_t factor, int x) {
      return x == Formula::kOne ? constant(factor)
             : factor == 1 ? value_of(x)
                           : graph_.map("Mul", {value_of(x), constant(factor)});
    };
    const auto plus = [&](const OnnxValue& sum, int64_t factor, int x) {
      return factor == 0 ? sum : graph_.map("Add", {sum, times(factor, x)});
    };
    switch (f.kind) {
      case Formula::kFree:
        return free_size(number);
      case Formula::kSum:
        return plus(plus(times(f.a, f.x), f.b, f.y), f.c, Formula::kOne);
      case Formula::kProduct:
        return graph_.map("Mul", {value_of(f.x), value_of(f.y)});
      case Formula::kFloor:
        return graph_.map(
            "Div", {plus(times(f.a, f.x), f.c, Formula::kOne), constant(f.b)});
      case Formula::kRatio:
        return graph_.map("Div",
                          {graph_.cast(times(f.a, f.x), DType::kFloat64),
                           graph_.cast(times(f.b, f.y), DType::kFloat64)});
    }
    __builtin_unreachable();
  }

  // From the first input that has it. The inputs are the first nodes.
  OnnxValue free_size(int formula) {
    for (size_t i = 0;; ++i) {
      for (const auto& [place, own] : general_.rules_[i].sizes) {
        if (const auto d = static_cast<int64_t>(place); own == formula) {
          return graph_.add("Shape", {values_[i]}, DType::kInt64, {1},
                            {{"start", d}, {"end", d + 1}});
        }
      }
    }
  }

  const GeneralGraph& general_;
  const std::vector<std::string>& names_;
  OnnxGraph graph_;
  std::vector<OnnxValue> values_;  // What each of the probe's nodes has become.
  std::map<int64_t, OnnxValue> constants_;
  std::map<int, OnnxValue> computed_;    // By formula.
  std::map<Integers, OnnxValue> lists_;  // By the nodes of their elements.
};

OnnxGraph GeneralGraph::computing_sizes(
    const std::vector<std::string>& names) const {
  return Builder(*this, names).build();
}

}  // namespace tandem::internal::onnx
