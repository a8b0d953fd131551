#include "tensor/trace/trace.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace tandem::internal {
namespace {

// How much of its storage an array covers.
enum class Reach : uint8_t {
  kWhole,
  kPart,          // Its offset is the next immediate.
  kPartOfOutput,  // An in-place op's target, read at the output's own offset.
};

Reach reach_of_input(const OpCall& call, const Array& input) {
  return input.covers_storage()                       ? Reach::kWhole
         : input.storage() == call.output().storage() ? Reach::kPartOfOutput
                                                      : Reach::kPart;
}

}  // namespace

int Trace::append(const OpCall& call, std::span<const int> inputs,
                  int previous) {
  const bool replaces = call.replaces_storage();
  const auto cost_of = [&](int value) {
    return value == kNone ? 0 : origins[value].cost;
  };
  int cost = is_product(call.op) || call.op == Op::kAttention ? kCostly : 1;
  cost += replaces ? 0 : cost_of(previous);
  for (const int value : inputs) {
    cost += cost_of(value);
  }
  const Origin origin{previous, std::min(cost, kCostly), end()};
  const int result = add_value(origin);

  const auto append_array = [&](const Array& array, int value, Reach reach) {
    words.push_back(Fields::pack(reach, 0, value));
    if (reach != Reach::kWhole) {
      words.push_back(array.storage()->size);
    }
    if (reach == Reach::kPart) {
      immediates.push_back(array.offset());
    }
  };
  call.encode(words);
  words.push_back(
      Fields::pack(device_code(call.output().device()), 0, previous));
  append_array(call.output(), result, replaces ? Reach::kWhole : Reach::kPart);
  for (const Array& further : call.outputs.subspan(1)) {
    append_array(further, add_value({kNone, origin.cost, origin.op}),
                 Reach::kWhole);
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto& [array, scalar] = call.inputs[i];
    if (array != nullptr) {
      append_array(*array, inputs[i], reach_of_input(call, *array));
      continue;
    }
    if (const int tag = ScalarTag::get(scalar); tag != kNone) {
      tagged.push_back({end().immediate, tag});
    }
    immediates.push_back(call.scalar_word(i));
  }
  return result;
}

TracedOp read_op(const Key& words, TracePosition& at) {
  const int64_t* cursor = words.data() + at.word;
  const auto here = [&] { return static_cast<int>(cursor - words.data()); };
  OpSpec spec = decode(cursor);
  const auto [device, unused, previous] = std::bit_cast<Fields>(*cursor++);
  TracedOp op{std::move(spec), device_with_code(device), previous, here() - 1};
  const auto read_array = [&](const OperandType& type) -> TracedOp::Use {
    const int word = here();
    const Fields fields = std::bit_cast<Fields>(*cursor++);
    const auto reach = static_cast<Reach>(fields.first);
    if (reach == Reach::kWhole) {
      return {{fields.third}, distinct(type.layout), word};
    }
    const int offset =
        reach == Reach::kPart ? at.immediate++ : op.outputs[0].immediate;
    return {{fields.third, offset}, *cursor++, word};
  };
  for (const OperandType& type : op.spec.outputs) {
    op.outputs.push_back(read_array(type));
  }
  for (const OperandType& type : op.spec.inputs) {
    op.inputs.push_back(type.is_scalar ? TracedOp::Use{{kNone, at.immediate++}}
                                       : read_array(type));
  }
  at.word = here();
  return op;
}

}  // namespace tandem::internal
