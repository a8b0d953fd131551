#include "tensor/ir/op_spec.h"

#include <bit>

namespace tandem::internal {
namespace {

// Three small fields in one word.
struct Fields {
  int16_t first, second;
  int32_t count;
};

template <class First, class Second>
int64_t pack(First first, Second second, size_t count) {
  return std::bit_cast<int64_t>(Fields{static_cast<int16_t>(first),
                                       static_cast<int16_t>(second),
                                       static_cast<int32_t>(count)});
}

OperandType decode_type(const int64_t*& cursor) {
  const auto [dtype, is_scalar, rank] = std::bit_cast<Fields>(*cursor++);
  OperandType operand{static_cast<DType>(dtype), is_scalar != 0};
  for (int d = 0; d < rank; ++d) {
    operand.layout.shape.push_back(*cursor++);
    operand.layout.strides.push_back(*cursor++);
  }
  return operand;
}

}  // namespace

void encode_header(Op op, DType dtype, const Attributes& attributes,
                   size_t input_count, size_t output_count, Key& key) {
  key.push_back(pack(op, dtype, input_count));
  if (info(op).kind == OpKind::kRoutine) {
    const std::span<const int64_t> words = attributes.words();
    key.push_back(pack(words.size(), 0, output_count));
    key.insert(key.end(), words.begin(), words.end());
  }
}

void encode_type(DType dtype, bool is_scalar, const Layout& layout, Key& key) {
  key.push_back(pack(dtype, is_scalar, layout.shape.size()));
  const int64_t* stride = layout.strides.begin();
  for (const int64_t size : layout.shape) {
    key.push_back(size);
    key.push_back(size == 1 ? 0 : *stride);
    ++stride;
  }
}

void encode(const OpSpec& spec, Key& key) {
  encode_header(spec.op, spec.dtype, spec.attributes, spec.inputs.size(),
                spec.outputs.size(), key);
  for (const OperandType& input : spec.inputs) {
    encode_type(input.dtype, input.is_scalar, input.layout, key);
  }
  for (const OperandType& output : spec.outputs) {
    encode_type(output.dtype, false, output.layout, key);
  }
}

OpSpec decode(const int64_t*& cursor) {
  const auto [op, dtype, input_count] = std::bit_cast<Fields>(*cursor++);
  OpSpec spec{static_cast<Op>(op), static_cast<DType>(dtype)};
  int output_count = 1;
  if (info(spec.op).kind == OpKind::kRoutine) {
    const auto sizes = std::bit_cast<Fields>(*cursor++);
    spec.attributes = Attributes(std::span(cursor, sizes.first));
    cursor += sizes.first;
    output_count = sizes.count;
  }
  for (int i = 0; i < input_count; ++i) {
    spec.inputs.push_back(decode_type(cursor));
  }
  for (int i = 0; i < output_count; ++i) {
    spec.outputs.push_back(decode_type(cursor));
  }
  return spec;
}

}  // namespace tandem::internal
