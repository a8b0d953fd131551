#include "tensor/ir/op_spec.h"

#include <bit>
#include <type_traits>

#include "tensor/fail.h"
#include "tensor/ir/op.h"

namespace tandem::internal {
namespace {

// The stride of a dimension of size 1 means nothing, and a spec has 0 there.
OperandType decode_type(const int64_t*& cursor) {
  const auto [dtype, how, number] = std::bit_cast<Fields>(*cursor++);
  const auto spelling = static_cast<Spelling>(how);
  OperandType operand{static_cast<DType>(dtype), spelling == Spelling::kScalar};
  Layout& layout = operand.layout;
  if (spelling == Spelling::kNumbered) {
    layout = *InternedLayout::numbered(number);
  }
  for (int d = 0; spelling == Spelling::kInFull && d < number; ++d) {
    layout.shape.push_back(*cursor++);
    layout.strides.push_back(*cursor++);
  }
  for (size_t d = 0; d < layout.shape.size(); ++d) {
    layout.strides[d] *= layout.shape[d] == 1 ? 0 : 1;
  }
  return operand;
}

}  // namespace

void encode_header(Op op, DType dtype, const Attributes& attributes,
                   size_t input_count, size_t output_count, Key& key) {
  key.push_back(Fields::pack(op, dtype, static_cast<int>(input_count)));
  if (info(op).kind == OpKind::kRoutine) {
    const std::span<const int64_t> words = attributes.words();
    key.push_back(
        Fields::pack(words.size(), 0, static_cast<int>(output_count)));
    key.insert(key.end(), words.begin(), words.end());
  }
}

void encode_type(DType dtype, const Layout& layout, Key& key) {
  key.push_back(
      Fields::pack(dtype, Spelling::kInFull, std::ssize(layout.shape)));
  const int64_t* stride = layout.strides.begin();
  for (const int64_t size : layout.shape) {
    key.push_back(size);
    key.push_back(*stride++);
  }
}

void encode(const OpSpec& spec, Key& key) {
  encode_header(spec.op, spec.dtype, spec.attributes, spec.inputs.size(),
                spec.outputs.size(), key);
  for (const OperandType& input : spec.inputs) {
    input.is_scalar ? encode_scalar_type(input.dtype, key)
                    : encode_type(input.dtype, input.layout, key);
  }
  for (const OperandType& output : spec.outputs) {
    encode_type(output.dtype, output.layout, key);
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
    output_count = sizes.third;
  }
  for (int i = 0; i < input_count; ++i) {
    spec.inputs.push_back(decode_type(cursor));
  }
  for (int i = 0; i < output_count; ++i) {
    spec.outputs.push_back(decode_type(cursor));
  }
  return spec;
}

void RangeRule::check(DType dtype, const void* values, int64_t count) const {
  visit_dtype(dtype, [&](auto zero) {
    using T = decltype(zero);
    using Wide = std::conditional_t<std::is_integral_v<T>, int64_t, double>;
    for (int64_t i = 0; i < count; ++i) {
      const Wide value = static_cast<const T*>(values)[i];
      // Written so that a NaN fails.
      if (!(value >= Wide(first) && value <= Wide(last)) &&
          value != Wide(exempt)) {
        if (dtype == DType::kBool) {
          fail_as<DataError>(subject, " at position ", i);
        }
        fail_as<DataError>(subject, " ", value, " at position ", i,
                           " is out of range; expected ", first, " to ", last);
      }
    }
  });
}

}  // namespace tandem::internal
