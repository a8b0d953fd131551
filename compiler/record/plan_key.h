// The plan key: the list of integers that a plan is cached under. A `Trace`
// writes it while a function runs. It is also the only record of the graph,
// which is decoded from it on a cache miss, so a plan cannot depend on anything
// that its key lacks.
//
// A key is a list of ops, then the values that outlive them, then the number of
// those. An op is:
//
//   its `OpSpec`, its device, the value that its output's storage had before,
//   and for each array operand, outputs first: value, storage size, `Reach`.
//
// Values are numbered as they appear, and immediates as they are needed. The
// immediates themselves, and all addresses, are left out: they may change while
// the plan stays the same.
#pragma once

#include <cstdint>

#include "compiler/graph.h"

namespace tandem::internal::compiler {

// How much of its storage an operand covers.
enum class Reach : uint8_t {
  kWhole,
  kPart,          // Its offset is the next immediate.
  kPartOfOutput,  // An in-place op's target, read at the output's own offset.
};

Graph decode_graph(const Key& key);

}  // namespace tandem::internal::compiler
