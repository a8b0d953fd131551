#include "nn/export/onnx/free_batch.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <optional>
#include <utility>

#include "absl/functional/function_ref.h"
#include "nn/export/onnx/model_file.h"

namespace tandem::internal::onnx {
namespace {

// The factors of 1, n and n².
using Quadratic = std::array<int64_t, 3>;

double evaluate(const Quadratic& q, double n) {
  return q[0] + n * (q[1] + n * q[2]);
}
bool varies(const Quadratic& q) { return q[1] != 0 || q[2] != 0; }

// Newton's interpolation through the first three probes. The rest test it.
std::optional<Quadratic> fit(const std::vector<Graph>& probes,
                             absl::FunctionRef<double(const Graph&)> number) {
  const auto slope = [&](const Graph& a, const Graph& b) {
    return (number(b) - number(a)) / (b.batch - a.batch);
  };
  const Graph &p = probes[0], &q = probes[1], &r = probes[2];
  const double c = (slope(q, r) - slope(p, q)) / (r.batch - p.batch);
  const double b = slope(p, q) - c * (p.batch + q.batch);
  const double a = number(p) - p.batch * (b + p.batch * c);
  const Quadratic found{convert<int64_t>(a), convert<int64_t>(b),
                        convert<int64_t>(c)};
  const auto agrees = [&](const Graph& probe) {
    return evaluate(found, probe.batch) == number(probe);
  };
  return std::ranges::all_of(probes, agrees) ? std::optional(found)
                                             : std::nullopt;
}

bool same_number(Scalar a, Scalar b) {
  return std::bit_cast<int64_t>(a.to<double>()) ==
             std::bit_cast<int64_t>(b.to<double>()) &&
         a.to<int64_t>() == b.to<int64_t>();
}

bool same_elements(const Array& a, const Array& b) {
  return a.shape() == b.shape() &&
         ((a.storage()->buffer == b.storage()->buffer &&
           a.offset() == b.offset() && a.layout() == b.layout()) ||
          elements_of(a) == elements_of(b));
}

bool alike(const Node& a, const Node& b) {
  return a.kind == b.kind && a.type == b.type && a.inputs == b.inputs &&
         a.attributes == b.attributes && a.result.dtype == b.result.dtype &&
         a.result.shape.size() == b.result.shape.size() &&
         a.numbers.size() == b.numbers.size() &&
         (a.kind != Node::Kind::kWeight || same_elements(a.weight, b.weight));
}

// The primitive at which they part, or null.
const char* first_difference(const Graph& a, const Graph& b) {
  const auto [in_a, in_b] = std::ranges::mismatch(a.nodes, b.nodes, alike);
  if (in_a != a.nodes.end() || in_b != b.nodes.end()) {
    return (in_b != b.nodes.end() ? in_b : in_a)->origin;
  }
  const auto node = [](const Port& port) { return port.value.node; };
  return std::ranges::equal(a.outputs, b.outputs, {}, node, node) ? nullptr
                                                                  : "an output";
}

[[noreturn]] void refuse_difference(const char* op, const Graph& a,
                                    const Graph& b) {
  refuse_free_batch(concat("batches of ", a.batch, " and ", b.batch,
                           " need different ops or constants, from ", op,
                           " on"));
}

// A small batch may take short cuts: a view needs no copy, a sum of one term is
// a copy, and an empty op is skipped. Anything more is a branch on its size.
void check_same_work(const Graph& probe, const Graph& example) {
  const auto work = [](const Graph& graph) {
    std::vector<Op> ops = graph.primitives;
    std::erase_if(ops, [](Op op) {
      return op == Op::kCopy || info(op).kind == OpKind::kReduction;
    });
    return ops;
  };
  const std::vector<Op> a = work(probe), b = work(example);
  const auto [in_a, in_b] = std::ranges::mismatch(a, b);
  if (in_a != a.end() || in_b != b.end()) {
    refuse_difference(info(in_b != b.end() ? *in_b : *in_a).name, example,
                      probe);
  }
  if (example.outputs.size() != probe.outputs.size()) {
    refuse_difference("an output", example, probe);
  }
}

std::string symbol_for(const Quadratic& q) {
  std::string text;
  for (const int power : {2, 1, 0}) {
    const int64_t factor = q[power];
    if (factor != 0) {
      text += factor < 0 ? "-" : text.empty() ? "" : "+";
      text += power == 0              ? concat(std::abs(factor))
              : std::abs(factor) == 1 ? ""
                                      : concat(std::abs(factor), "*");
      text += std::array{"", "batch", "batch*batch"}[power];
    }
  }
  return text;
}

class Merger {
 public:
  Merger(const std::vector<Graph>& probes, const Graph& example)
      : probes_(probes), example_(example) {}

  Graph merge() && {
    const Graph& first = probes_[0];
    std::vector<bool> is_new_shape(first.nodes.size());
    for (const Node& node : first.nodes) {
      if (node.type == "Reshape") {
        is_new_shape[node.inputs[1]] = true;
      }
    }
    for (Node node : first.nodes) {
      const int number = node.result.node;
      for (int& input : node.inputs) {
        input = values_[input].node;
      }
      values_.push_back(node.kind == Node::Kind::kNumbers
                            ? numbers(std::move(node), is_new_shape[number])
                            : graph_.add(std::move(node)));
      if (values_.size() <= first.inputs.size()) {
        graph_.inputs.push_back(port(&Graph::inputs, number));
      }
    }
    for (size_t i = 0; i < first.outputs.size(); ++i) {
      graph_.outputs.push_back(port(&Graph::outputs, i));
    }
    return std::move(graph_);
  }

 private:
  Port port(std::vector<Port> Graph::* ports, size_t i) const {
    const Value& value = (probes_[0].*ports)[i].value;
    const Shape& seen = (example_.*ports)[i].value.shape;
    Port port{values_[value.node]};
    Shape expected;
    for (size_t d = 0; d < value.shape.size(); ++d) {
      const auto size = fit(probes_, [&](const Graph& probe) {
        return (probe.*ports)[i].value.shape[d];
      });
      if (!size) {
        refuse_free_batch(
            concat("the shape of output ", i, " follows no simple rule"));
      }
      port.symbols.push_back(varies(*size) ? symbol_for(*size) : "");
      expected.push_back(static_cast<int64_t>(evaluate(*size, example_.batch)));
    }
    // With a batch of 1, squeeze() also takes the batch dimension away.
    if (example_.batch == 1 ? numel(seen) != numel(expected)
                            : seen != expected) {
      refuse_free_batch(concat("output ", i, " is ", seen, " for a batch of ",
                               example_.batch, ", but ", value.shape,
                               " for one of ", probes_[0].batch));
    }
    return port;
  }

  // int64 [1].
  Value batch_size() {
    for (size_t i = 0; !batch_size_; ++i) {
      const auto& symbols = graph_.inputs[i].symbols;
      if (const int64_t d =
              std::ranges::find(symbols, "batch") - symbols.begin();
          d < std::ssize(symbols)) {
        batch_size_ =
            graph_.add("Shape", {graph_.inputs[i].value}, DType::kInt64, {1},
                       {{"start", d}, {"end", d + 1}});
      }
    }
    return *batch_size_;
  }

  Value numbers(Node node, bool is_new_shape) {
    const auto [place, dtype, shape] = node.result;
    std::array<Integers, 3> factors;
    std::vector<size_t> varying;
    for (size_t i = 0; i < node.numbers.size(); ++i) {
      const auto number = [&](const Graph& probe) {
        return probe.nodes[place].numbers[i];
      };
      std::optional<Quadratic> rule = Quadratic{node.numbers[i].to<int64_t>()};
      if (!std::ranges::all_of(probes_, [&](const Graph& probe) {
            return same_number(number(probe), node.numbers[i]);
          })) {
        varying.push_back(i);
        rule = fit(probes_, [&](const Graph& probe) {
          return number(probe).to<double>();
        });
      }
      if (!rule) {
        refuse_free_batch(concat("a size or a number in ", node.origin,
                                 " follows no simple rule: it is ",
                                 node.numbers[i].to<double>(),
                                 " for a batch of ", probes_[0].batch, ", and ",
                                 number(probes_.back()).to<double>(),
                                 " for one of ", probes_.back().batch));
      }
      for (const size_t power : {0, 1, 2}) {
        factors[power].push_back((*rule)[power]);
      }
    }
    if (is_new_shape && varying.size() == 1) {  // Reshape infers one size.
      node.numbers[varying[0]] = -1;
      varying.clear();
    }
    if (varying.empty()) {
      return graph_.add(std::move(node));
    }
    const auto horner = [&](const Value& sum, const Integers& next) {
      return graph_.map(
          "Add", {graph_.map("Mul", {sum, batch_size()}), graph_.sizes(next)});
    };
    const bool is_linear = std::ranges::all_of(factors[2], std::logical_not());
    const Value slope = is_linear
                            ? graph_.sizes(factors[1])
                            : horner(graph_.sizes(factors[2]), factors[1]);
    return graph_.cast(graph_.reshape(horner(slope, factors[0]), shape), dtype);
  }

  const std::vector<Graph>& probes_;
  const Graph& example_;
  Graph graph_;
  std::vector<Value> values_;  // What each of the probes' nodes has become.
  std::optional<Value> batch_size_;
};

}  // namespace

void refuse_free_batch(const std::string& cause) {
  refuse("the batch size cannot be left free, because ", cause,
         "; see batch_dims, or pass {.dynamic_batch = false}");
}

void check_alike(const Graph& a, const Graph& b) {
  if (const char* op = first_difference(a, b)) {
    refuse_difference(op, a, b);
  }
}

Graph with_free_batch(std::vector<Graph> probes, const Graph& example) {
  if (first_difference(probes[0], example) == nullptr) {
    probes.push_back(example);
  } else if (example.batch > 0) {
    check_same_work(probes[0], example);
  } else {
    refuse("the example's batch is empty");
  }
  return Merger(probes, example).merge();
}

}  // namespace tandem::internal::onnx
