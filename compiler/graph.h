// A trace (tensor/trace/trace.h), decoded into a form that passes can rewrite.
// It is in SSA form too, with the same values and immediates.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tensor/device.h"
#include "tensor/ir/op_spec.h"
#include "tensor/trace/trace.h"

namespace tandem::internal::compiler {

struct Value {
  int64_t bytes() const { return size * size_of(dtype); }

  DType dtype;
  int64_t size;
  Device device;
  int storage;            // The first value that the same storage had.
  bool is_input = false;  // Whether it exists before the graph runs.
};

struct Graph {
  struct Node {
    OpKind kind() const { return info(spec.op).kind; }
    Effect effect() const { return info(spec.op).effect; }
    const ValueRef& output() const { return outputs[0]; }

    // Calls visit(value) for each value that must exist before it runs.
    template <class Visit>
    void for_each_dependency(Visit visit) const {
      for (const ValueRef& input : inputs) {
        if (input.is_array()) {
          visit(input.value);
        }
      }
      if (base != kNone) {
        visit(base);
      }
      for (int value : settled) {
        visit(value);
      }
    }

    OpSpec spec;
    std::vector<ValueRef> inputs;
    std::vector<ValueRef> outputs;  // Only a routine has several.
    // If the node writes only part of its output: the value that has the rest.
    int base = kNone;
    std::vector<int> settled;  // See settle_before_checks.
  };

  // For each value, the index of the node that defines it, or kNone if it
  // exists beforehand.
  std::vector<int> producers() const;

  // For each value, whether it is among `outputs`.
  std::vector<bool> output_flags() const;

  std::vector<Value> values;
  std::vector<Node> nodes;   // Each after those that it depends on.
  std::vector<int> outputs;  // The values of the storages that are still alive.
};

// `key` is a plan key: see record/pending_trace.h.
Graph decode_graph(const Key& key);

// For each storage, whether it outlives a graph with these outputs.
std::vector<bool> surviving_storages(const std::vector<Value>& values,
                                     const std::vector<int>& outputs);

// A line for each node, such as "%2 = mul %0 $0", then "return %2".
std::string to_string(const Graph& graph);

}  // namespace tandem::internal::compiler
