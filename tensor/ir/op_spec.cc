#include "tensor/ir/op_spec.h"

#include <algorithm>
#include <array>
#include <bit>

#include "tensor/fail.h"

namespace tandem::internal {
namespace {

using AttributeWords = std::array<int64_t, sizeof(Attributes) / 8>;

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

void IndexRule::check(DType dtype, const void* values, int64_t count) const {
  const auto refuse = [&](auto value, int64_t position, int64_t last) {
    fail(subject, " ", value, " at position ", position,
         " is out of range; expected ", first, " to ", last);
  };
  for (int64_t i = 0; i < count; ++i) {
    if (dtype == DType::kFloat64) {
      if (const double p = static_cast<const double*>(values)[i];
          !(p >= 0 && p <= 1)) {
        refuse(p, i, 1);
      }
    } else if (const int64_t index = static_cast<const int64_t*>(values)[i];
               (index < first || index >= limit) && index != exempt) {
      refuse(index, i, limit - 1);
    }
  }
}

void encode_header(Op op, DType dtype, const Attributes& attributes,
                   size_t input_count, Key& key) {
  key.push_back(pack(op, dtype, input_count));
  if (info(op).kind == OpKind::kRoutine) {
    const auto packed = std::bit_cast<AttributeWords>(attributes);
    key.insert(key.end(), packed.begin(), packed.end());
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
  encode_header(spec.op, spec.dtype, spec.attributes, spec.inputs.size(), key);
  for (const OperandType& input : spec.inputs) {
    encode_type(input.dtype, input.is_scalar, input.layout, key);
  }
  encode_type(spec.output.dtype, false, spec.output.layout, key);
}

OpSpec decode(const int64_t*& cursor) {
  const auto [op, dtype, input_count] = std::bit_cast<Fields>(*cursor++);
  OpSpec spec{static_cast<Op>(op), static_cast<DType>(dtype)};
  if (info(spec.op).kind == OpKind::kRoutine) {
    AttributeWords packed;
    std::copy_n(cursor, packed.size(), packed.begin());
    cursor += packed.size();
    spec.attributes = std::bit_cast<Attributes>(packed);
  }
  for (int i = 0; i < input_count; ++i) {
    spec.inputs.push_back(decode_type(cursor));
  }
  spec.output = decode_type(cursor);
  return spec;
}

}  // namespace tandem::internal
