// The plan key: the list of integers that a plan is cached under. A `Trace`
// writes it while a function runs. It is also the only record of the graph,
// which is decoded from it on a cache miss, so a plan cannot depend on anything
// that its key lacks.
//
// A key is a list of ops, then the values that outlive them, then the number of
// those. An op is:
//
//   its `OpSpec`, then its device and the value that its output's storage had
//   before, then each array operand, outputs first: its value and its `Reach`,
//   and unless that is whole, the size of its storage.
//
// With interned layouts that is 8 words for `a + b`.
//
// Values are numbered as they appear, and immediates as they are needed. The
// immediates themselves, and all addresses, are left out: they may change while
// the plan stays the same.
#pragma once

#include <cstdint>

#include "compiler/graph.h"
#include "tensor/core/op_call.h"

namespace tandem::internal::compiler {

// How much of its storage an operand covers.
enum class Reach : uint8_t {
  kWhole,
  kPart,          // Its offset is the next immediate.
  kPartOfOutput,  // An in-place op's target, read at the output's own offset.
};

inline Reach reach_of_output(const OpCall& call) {
  return call.replaces_storage() ? Reach::kWhole : Reach::kPart;
}

inline Reach reach_of_input(const OpCall& call, const Array& input) {
  return input.covers_storage()                       ? Reach::kWhole
         : input.storage() == call.output().storage() ? Reach::kPartOfOutput
                                                      : Reach::kPart;
}

// Both have the value in their first word's third field.
inline void encode_target(Device device, int previous, Key& key) {
  key.push_back(Fields::pack(device_code(device), 0, previous));
}

inline void encode_ref(int value, Reach reach, int64_t size, Key& key) {
  key.push_back(Fields::pack(reach, 0, value));
  if (reach != Reach::kWhole) {
    key.push_back(size);
  }
}

struct RecordedOp {
  Graph::Node node;
  Device device;
  int previous;                   // What its output's storage held before.
  RecycledVector<int64_t> sizes;  // Of its arrays' storages, outputs first.
};

// Reads one op, and moves `cursor` and the count of `immediates` past it.
RecordedOp decode_op(const int64_t*& cursor, int& immediates);

Graph decode_graph(const Key& key);

}  // namespace tandem::internal::compiler
