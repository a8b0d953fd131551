// A trace: the primitives that some code has applied, in order. It is the one
// form in which Tandem keeps ops. `compile` records one and makes a plan of it,
// a backward pass is remembered as a slice of one, `recompute` replays one, and
// the ONNX exporter translates one.
//
// It is in SSA form. A *value* is the contents of one storage between two
// writes: a flat run of elements, defined once. So `x.add_(1)` does not change
// x's value %0, but defines %1. An op reads values through the strides in its
// spec, so views need no ops.
//
// The ops are a list of integers, which is quick to append, hash and compare.
// `a + b` takes 8. Each op is:
//
//   its `OpSpec`; its device, and the value that its output's storage had
//   before; then for each array, outputs first: its value, how much of the
//   storage it reaches, and unless that is all, the storage's size.
//
// Scalars and view offsets are kept apart, as *immediates*, and addresses are
// not kept at all. So code that runs again on other data writes the same words.
#pragma once

#include <bit>
#include <cstdint>
#include <span>

#include "tensor/core/op_call.h"

namespace tandem::internal {

inline constexpr int kNone = -1;

// An operand. A scalar has only an immediate, a view of part of a value has its
// offset as one, and a view of a whole value has none.
struct ValueRef {
  bool is_array() const { return value != kNone; }
  bool is_whole() const { return is_array() && immediate == kNone; }
  bool operator==(const ValueRef&) const = default;

  int value = kNone;
  int immediate = kNone;
};

struct TracePosition {
  int word = 0;
  int immediate = 0;
};

// One op of a trace, decoded.
struct TracedOp {
  struct Use : ValueRef {
    int64_t storage_size = 0;
    int word = kNone;  // The one that names the value.
  };

  // The value that supplies the rest of the output, if the op writes a part.
  int base() const { return outputs[0].is_whole() ? kNone : previous; }

  OpSpec spec;
  Device device;
  int previous;  // What the output's storage held before, if anything.
  int previous_word;
  RecycledVector<Use> inputs, outputs;
};

// Decodes the op at `at`, and moves `at` past it.
TracedOp read_op(const Key& words, TracePosition& at);

// Reads and changes a word that names a value.
inline int value_in(int64_t word) { return std::bit_cast<Fields>(word).third; }
inline void rename_value(int64_t& word, int value) {
  auto fields = std::bit_cast<Fields>(word);
  fields.third = value;
  word = std::bit_cast<int64_t>(fields);
}

using Immediates = RecycledVector<int64_t>;

struct Trace {
  static constexpr int kCostly = 257;

  // Where a value came from.
  struct Origin {
    int previous = kNone;  // What its storage held before.
    // How many ops lead to it from the inputs, up to kCostly, which one product
    // reaches. It is 0 for an input.
    int cost = 0;
    TracePosition op;
  };

  // An immediate that came from a scalar with a `ScalarTag`.
  struct Tagged {
    int immediate, tag;
  };

  int add_value(const Origin& origin) {
    origins.push_back(origin);
    return static_cast<int>(origins.size()) - 1;
  }
  int add_input() { return add_value({}); }
  bool is_input(int value) const { return origins[value].cost == 0; }

  // `inputs` has the value of each operand of the call, or kNone for a scalar.
  // Returns the first output's value, and those of any others follow it.
  int append(const OpCall& call, std::span<const int> inputs, int previous);

  TracePosition end() const {
    return {static_cast<int>(words.size()),
            static_cast<int>(immediates.size())};
  }

  Key words;
  Immediates immediates;
  RecycledVector<Origin> origins;  // Indexed by value.
  RecycledVector<Tagged> tagged;
};

}  // namespace tandem::internal
