#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <exception>
#include <map>
#include <numeric>
#include <optional>
#include <utility>

#include "nn/export/onnx/steps.h"

namespace tandem::internal::onnx {
namespace {

using Quadratic = std::array<int64_t, 3>;  // The factors of 1, n and n².

// For the sizes and numbers of one node that vary, by their places.
struct Rules {
  std::map<size_t, Quadratic> sizes, numbers;
};

// Three fix a quadratic and the fourth tests it. They are sizes that no model
// is likely to have elsewhere.
constexpr std::array<int64_t, 4> kProbes{37, 41, 43, 58};

// The sizes at which the rule is checked: every one below the probes, and then
// enough to pass any threshold, as in x.slice(0, 0, 100).
std::vector<int64_t> checked_batches() {
  std::vector<int64_t> sizes(kProbes[0] - 1);
  std::iota(sizes.begin(), sizes.end(), 1);
  sizes.insert(sizes.end(), {48, 50, 64, 100, 128, 256, 512, 1000});
  for (int64_t size = 1 << 10; size <= 1 << 24; size *= 4) {
    sizes.push_back(size);
  }
  return sizes;
}

// The elements of all its nodes, above which a graph of a batch of more than 1
// is too large to take fingerprints of.
constexpr double kMaxHashed = 1 << 28;

template <class... Parts>
[[noreturn]] void refuse_free_batch(const Parts&... cause) {
  refuse("the batch size cannot be left free, because ", cause...,
         "; see batch_dims, or pass {.dynamic_batch = false}");
}

double evaluate(const Quadratic& q, double n) {
  return q[0] + n * (q[1] + n * q[2]);
}

// Newton's interpolation through the first three probes. The rest test it.
std::optional<Quadratic> fit(
    const std::vector<OnnxGraph>& probes,
    absl::FunctionRef<double(const OnnxGraph&)> number) {
  const auto slope = [&](const OnnxGraph& a, const OnnxGraph& b) {
    return (number(b) - number(a)) / (b.batch - a.batch);
  };
  const OnnxGraph &p = probes[0], &q = probes[1], &r = probes[2];
  const double c = (slope(q, r) - slope(p, q)) / (r.batch - p.batch);
  const double b = slope(p, q) - c * (p.batch + q.batch);
  const double a = number(p) - p.batch * (b + p.batch * c);
  const Quadratic found{convert<int64_t>(a), convert<int64_t>(b),
                        convert<int64_t>(c)};
  const auto agrees = [&](const OnnxGraph& probe) {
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

// The primitive at which they part, or null.
const char* first_difference(const OnnxGraph& a, const OnnxGraph& b) {
  const auto [in_a, in_b] = std::ranges::mismatch(a.nodes, b.nodes, alike);
  if (in_a != a.nodes.end() || in_b != b.nodes.end()) {
    return (in_b != b.nodes.end() ? in_b : in_a)->origin;
  }
  const auto node = [](const Port& port) { return port.value.node; };
  return std::ranges::equal(a.outputs, b.outputs, {}, node, node) ? nullptr
                                                                  : "an output";
}

[[noreturn]] void refuse_difference(const char* op, const OnnxGraph& a,
                                    const OnnxGraph& b) {
  refuse_free_batch("batches of ", a.batch, " and ", b.batch,
                    " need different ops or constants, from ", op, " on");
}

// The primitive at which they part, in their sizes and numbers too, or null.
const char* first_inequality(const OnnxGraph& a, const OnnxGraph& b) {
  if (const char* op = first_difference(a, b)) {
    return op;
  }
  const auto equal = [](const OnnxNode& x, const OnnxNode& y) {
    return x.result.shape == y.result.shape &&
           std::ranges::equal(x.numbers, y.numbers, same_number);
  };
  const auto in_b = std::ranges::mismatch(a.nodes, b.nodes, equal).in2;
  return in_b != b.nodes.end() ? in_b->origin : nullptr;
}

double elements_in(const OnnxGraph& graph) {
  double count = 0;
  for (const OnnxNode& node : graph.nodes) {
    count += node.weight.defined() ? 0 : numel(node.result.shape);
  }
  return count;
}

// Sizes and numbers that vary must follow a rule.
Rules rules_of(const std::vector<OnnxGraph>& probes, size_t place) {
  const OnnxNode& node = probes[0].nodes[place];
  const auto add_rule = [&](std::map<size_t, Quadratic>& rules, size_t i,
                            absl::FunctionRef<Scalar(const OnnxNode&)> get) {
    const auto number = [&](const OnnxGraph& probe) {
      return get(probe.nodes[place]).to<double>();
    };
    if (std::ranges::all_of(probes, [&](const OnnxGraph& probe) {
          return same_number(get(probe.nodes[place]), get(node));
        })) {
      return;
    }
    const std::optional<Quadratic> rule = fit(probes, number);
    if (!rule) {
      refuse_free_batch("a size or a number in ", node.origin,
                        " follows no simple rule: it is ", number(probes[0]),
                        " for a batch of ", probes[0].batch, ", and ",
                        number(probes.back()), " for one of ",
                        probes.back().batch);
    }
    rules[i] = *rule;
  };
  Rules rules;
  for (size_t i = 0; i < node.numbers.size(); ++i) {
    add_rule(rules.numbers, i,
             [&](const OnnxNode& at) { return at.numbers[i]; });
  }
  for (size_t d = 0; d < node.result.shape.size(); ++d) {
    add_rule(rules.sizes, d,
             [&](const OnnxNode& at) { return Scalar(at.result.shape[d]); });
  }
  return rules;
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

// Rebuilds a probe's graph so that it computes the numbers that vary.
class Merger {
 public:
  explicit Merger(const std::vector<Rules>& rules) : rules_(rules) {}

  OnnxGraph merge(const OnnxGraph& first) && {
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
    for (const auto& [d, rule] : rules_[value.node].sizes) {
      port.symbols[d] = symbol_for(rule);
    }
    return port;
  }

  // int64 [1].
  OnnxValue batch_size() {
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

  OnnxValue numbers(OnnxNode node, bool is_new_shape) {
    const auto [place, dtype, shape] = node.result;
    const std::map<size_t, Quadratic>& varying = rules_[place].numbers;
    if (varying.empty()) {
      return graph_.add(std::move(node));
    }
    if (is_new_shape && varying.size() == 1) {  // Reshape infers one size.
      node.numbers[varying.begin()->first] = -1;
      return graph_.add(std::move(node));
    }
    std::array<Integers, 3> factors;
    for (size_t i = 0; i < node.numbers.size(); ++i) {
      const Quadratic rule = varying.contains(i)
                                 ? varying.at(i)
                                 : Quadratic{node.numbers[i].to<int64_t>()};
      for (const size_t power : {0, 1, 2}) {
        factors[power].push_back(rule[power]);
      }
    }
    const auto horner = [&](const OnnxValue& sum, const Integers& next) {
      return graph_.map(
          "Add", {graph_.map("Mul", {sum, batch_size()}), graph_.sizes(next)});
    };
    const bool is_linear = std::ranges::all_of(factors[2], std::logical_not());
    const OnnxValue slope = is_linear
                                ? graph_.sizes(factors[1])
                                : horner(graph_.sizes(factors[2]), factors[1]);
    return graph_.cast(graph_.reshape(horner(slope, factors[0]), shape), dtype);
  }

  const std::vector<Rules>& rules_;
  OnnxGraph graph_;
  std::vector<OnnxValue> values_;  // What each of the probes' nodes has become.
  std::optional<OnnxValue> batch_size_;
};

// The first probe's graph, with the sizes and numbers of another batch.
OnnxGraph predict(OnnxGraph graph, const std::vector<Rules>& all,
                  int64_t batch) {
  graph.batch = batch;
  for (OnnxNode& node : graph.nodes) {
    const Rules& rules = all[node.result.node];
    for (const auto& [d, rule] : rules.sizes) {
      node.result.shape[d] = convert<int64_t>(evaluate(rule, batch));
    }
    for (const auto& [i, rule] : rules.numbers) {
      node.numbers[i] = convert<int64_t>(evaluate(rule, batch));
    }
  }
  return graph;
}

// Throws unless the rules give a graph that computes the same as `recorded`,
// though perhaps in other steps.
void check_rules(const OnnxGraph& first, const std::vector<Rules>& rules,
                 const OnnxGraph& recorded,
                 absl::FunctionRef<OnnxGraph(int64_t)> record) {
  const int64_t batch = recorded.batch;
  const OnnxGraph predicted = predict(first, rules, batch);
  const char* op = first_inequality(predicted, recorded);
  if (op == nullptr) {
    return;
  }
  if (predicted.outputs.size() != recorded.outputs.size()) {
    refuse_difference("an output", first, recorded);
  }
  for (size_t i = 0; i < recorded.outputs.size(); ++i) {
    const OnnxValue& is = recorded.outputs[i].value;
    const OnnxValue& would =
        predicted.nodes[predicted.outputs[i].value.node].result;
    if (is.shape != would.shape || is.dtype != would.dtype) {
      refuse_free_batch("output ", i, " is ", is.dtype, " ", is.shape,
                        " for a batch of ", batch,
                        ", where other batches suggest ", would.dtype, " ",
                        would.shape,
                        batch == 1 && is.shape.size() < would.shape.size()
                            ? " (give squeeze() a dimension)"
                            : "");
    }
  }
  bool is_same = false;
  if (batch == 1 ||
      std::max(elements_in(predicted), elements_in(recorded)) <= kMaxHashed) {
    is_same = same_fingerprints(predicted, recorded);
  } else {
    // A batch takes short cuts only where it happens to equal another size.
    is_same = first_difference(predicted, recorded) != nullptr &&
              predicted.primitives == recorded.primitives &&
              first_inequality(predict(first, rules, batch + 1),
                               record(batch + 1)) == nullptr;
  }
  if (!is_same) {
    refuse_difference(op, first, recorded);
  }
}

}  // namespace

OnnxGraph with_free_batch(const OnnxGraph& example,
                          absl::FunctionRef<OnnxGraph(int64_t)> record) {
  if (example.batch == 0) {
    refuse("the example's batch is empty");
  }
  const auto refuse_failure = [](int64_t batch, const Error& error) {
    refuse_free_batch("a batch of ", batch, " fails with '", error.what(), "'");
  };
  std::vector<OnnxGraph> probes;
  for (const int64_t batch : kProbes) {
    try {
      probes.push_back(record(batch));
    } catch (const OutOfMemoryError&) {
      throw;
    } catch (const Error& error) {
      refuse_failure(batch, error);
    }
    if (const char* op = first_difference(probes[0], probes.back())) {
      refuse_difference(op, probes[0], probes.back());
    }
  }
  std::vector<Rules> rules(probes[0].nodes.size());
  for (size_t place = 0; place < rules.size(); ++place) {
    rules[place] = rules_of(probes, place);
  }
  check_rules(probes[0], rules, example, record);
  for (const int64_t batch : checked_batches()) {
    if (batch == example.batch) {
      continue;
    }
    OnnxGraph recorded;
    try {
      recorded = record(batch);
    } catch (const Refusal& error) {
      refuse_failure(batch, error);
    } catch (const OutOfMemoryError&) {
      break;
    } catch (const std::exception&) {
      continue;  // `f` itself fails, so there is no result to differ from.
    }
    check_rules(probes[0], rules, recorded, record);
  }
  return Merger(rules).merge(probes[0]);
}

}  // namespace tandem::internal::onnx
