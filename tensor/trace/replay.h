// Computes some values of a trace again, by passing their ops to `apply`.
#pragma once

#include <span>
#include <vector>

#include "tensor/runtime/hash_map.h"
#include "tensor/trace/trace.h"

namespace tandem::internal {

// The ops that these values depend on, in the trace's order.
std::vector<TracedOp> ops_behind(const Trace& trace, std::vector<int> values);

// The number that an op's scalar operand was.
Scalar scalar_operand(const Trace& trace, const TracedOp& op, size_t index);

// `arrays` has, by value, each input that the ops read, and a blank storage for
// each result that is wanted. The trace's offsets count from those arrays' own.
// Other values live only until their last use.
void replay(const Trace& trace, std::span<const TracedOp> ops,
            HashMap<int, Array> arrays);

// `replay` tags each scalar with this of its immediate. No node's own scalar
// has such a tag, and the function is its own inverse.
constexpr int replay_tag(int immediate) { return -2 - immediate; }

}  // namespace tandem::internal
