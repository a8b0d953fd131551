// One graph for any values of the free sizes.
//
// A recording holds only plain numbers, so a function is recorded at several
// sizes, the *probes*. Their graphs must be alike but for their numbers, and
// each number that differs must have a formula.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "nn/export/onnx/formulas.h"
#include "nn/export/onnx/graph.h"

namespace tandem::internal::onnx {

// The primitive at which two graphs part, or null. The first ignores sizes and
// numbers.
const char* first_difference(const OnnxGraph& a, const OnnxGraph& b);
const char* first_inequality(const OnnxGraph& a, const OnnxGraph& b);

// A size or a number of `origin` that has no formula.
struct Irregularity {
  const char* origin;
  std::vector<double> values;  // At each probe.
};

class GeneralGraph {
 public:
  // Throws an Irregularity.
  explicit GeneralGraph(const std::vector<OnnxGraph>& probes);

  // What the graph comes to at those sizes.
  OnnxGraph at(const Integers& point) const;

  // With nodes that compute each number from the shapes of the inputs.
  OnnxGraph computing_sizes(const std::vector<std::string>& names) const;

 private:
  class Builder;

  // The formulas of a node's sizes and numbers that vary, by their places.
  struct Rules {
    std::map<size_t, int> sizes, numbers;
  };

  OnnxGraph first_;
  Formulas formulas_;
  std::vector<Rules> rules_;  // For each node.
};

}  // namespace tandem::internal::onnx
