#include "tensor/trace/replay.h"

#include <cstring>
#include <map>
#include <ranges>
#include <utility>

#include "tensor/core/apply.h"
#include "tensor/ir/half.h"
#include "tensor/ops/ops.h"

namespace tandem::internal {
namespace {

template <class Visit>
void for_each_read(const TracedOp& op, Visit visit) {
  for (const TracedOp::Use& input : op.inputs) {
    if (input.is_array()) {
      visit(input.value);
    }
  }
  if (op.base() != kNone) {
    visit(op.base());
  }
}

}  // namespace

std::vector<TracedOp> ops_behind(const Trace& trace, std::vector<int> values) {
  std::map<int, TracedOp> found;  // By their first words.
  while (!values.empty()) {
    const int value = values.back();
    values.pop_back();
    TracePosition at = trace.origins[value].op;
    if (const int word = at.word;
        !trace.is_input(value) && !found.contains(word)) {
      for_each_read(found.emplace(word, read_op(trace.words, at)).first->second,
                    [&](int read) { values.push_back(read); });
    }
  }
  std::vector<TracedOp> ops;
  ops.reserve(found.size());
  for (TracedOp& op : std::views::values(found)) {
    ops.push_back(std::move(op));
  }
  return ops;
}

Scalar scalar_operand(const Trace& trace, const TracedOp& op, size_t index) {
  const int64_t word = trace.immediates[op.inputs[index].immediate];
  return visit_stored_dtype(
      op.spec.inputs[index].dtype, [&]<class T>(T value) -> Scalar {
        std::memcpy(static_cast<void*>(&value), &word, sizeof value);
        if constexpr (std::is_arithmetic_v<T>) {
          return value;
        } else {
          return static_cast<float>(value);
        }
      });
}

void replay(const Trace& trace, std::span<const TracedOp> ops,
            HashMap<int, Array> arrays) {
  // Going backwards, give each result a blank storage. An op that writes a part
  // works in that of its base, unless that is an input, which must not change.
  HashMap<int, const TracedOp*> last_users;
  for (const TracedOp& op : std::views::reverse(ops)) {
    for (size_t i = 0; i < op.outputs.size(); ++i) {
      if (Array& array = arrays[op.outputs[i].value]; !array.defined()) {
        array = Array::blank(row_major({op.outputs[i].storage_size}),
                             op.spec.outputs[i].dtype, op.device);
      }
      last_users.try_emplace(op.outputs[i].value, &op);
    }
    for_each_read(op, [&](int value) { last_users.try_emplace(value, &op); });
    if (op.base() != kNone && !trace.is_input(op.base())) {
      arrays.emplace(op.base(), Array(arrays.at(op.outputs[0].value)));
    }
  }

  const auto view = [&](const TracedOp::Use& use, const OperandType& type) {
    return arrays.at(use.value).view(
        type.layout, use.is_whole() ? 0 : trace.immediates[use.immediate]);
  };
  for (const TracedOp& op : ops) {
    const OpSpec& spec = op.spec;
    if (op.base() != kNone && trace.is_input(op.base())) {
      initialize(arrays.at(op.outputs[0].value), arrays.at(op.base()));
    }
    RecycledVector<Array> outputs, read(op.inputs.size());
    RecycledVector<Operand> inputs;
    for (size_t i = 0; i < op.outputs.size(); ++i) {
      outputs.push_back(view(op.outputs[i], spec.outputs[i]));
    }
    for (size_t i = 0; i < op.inputs.size(); ++i) {
      const TracedOp::Use& use = op.inputs[i];
      if (!use.is_array()) {
        inputs.emplace_back(ScalarTag::set(scalar_operand(trace, op, i),
                                           replay_tag(use.immediate)));
      } else {
        inputs.emplace_back(read[i] = view(use, spec.inputs[i]));
      }
    }
    apply({spec.op, spec.dtype, inputs, Outputs(outputs), spec.attributes});
    const auto release = [&](int value) {
      if (last_users.at(value) == &op) {
        arrays.erase(value);
      }
    };
    for_each_read(op, release);
    for (const TracedOp::Use& output : op.outputs) {
      release(output.value);
    }
  }
}

}  // namespace tandem::internal
