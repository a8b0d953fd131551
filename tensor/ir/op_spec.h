// A *spec*: a primitive with the types, shapes and strides of its operands, but
// not their values. Back ends prepare specs, and a compiler's graph is made of
// them.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "tensor/dtype.h"
#include "tensor/ir/interned_layout.h"
#include "tensor/ir/layout.h"
#include "tensor/ir/op.h"
#include "tensor/runtime/recycled.h"
#include "tensor/shape.h"

namespace tandem::internal {

// Specs are encoded as keys: lists of 64-bit words, which are quick to append,
// hash and compare. Equal keys mean equal specs, so caches look things up by
// them.
using Key = RecycledVector<int64_t>;

// Holds a routine's own struct of attributes, such as op.h's `Window`, as words
// that the compiler can copy and compare without knowing what they mean.
class Attributes {
 public:
  Attributes() = default;
  explicit Attributes(std::span<const int64_t> words) : size_(words.size()) {
    std::ranges::copy(words, words_.begin());
  }

  template <class T>
  static Attributes of(const T& own) {
    static_assert(sizeof(T) <= sizeof words_);
    return Attributes(std::bit_cast<WordsOf<T>>(own));
  }

  // `T` is the type that it was made of.
  template <class T>
  T as() const {
    WordsOf<T> words;
    std::memcpy(words.data(), words_.data(), sizeof words);
    return std::bit_cast<T>(words);
  }

  std::span<const int64_t> words() const { return {words_.data(), size_}; }

 private:
  template <class T>
  using WordsOf = std::array<int64_t, sizeof(T) / 8>;

  size_t size_ = 0;
  std::array<int64_t, 12> words_{};
};

struct OperandType {
  DType dtype = DType::kFloat32;
  bool is_scalar = false;  // A number from the host, not an array.
  Layout layout;
};

// No operand is empty. Only a routine may have several outputs.
struct OpSpec {
  const OperandType& output() const { return outputs[0]; }

  Op op = Op::kCopy;
  DType dtype = DType::kFloat32;  // What inputs are converted to first.
  Attributes attributes;
  std::vector<OperandType> inputs;
  std::vector<OperandType> outputs;
};

// The type that input `index` is converted to.
inline DType input_dtype(Op op, DType dtype, size_t index) {
  if (op == Op::kWhere && index == 0) {
    return DType::kBool;
  }
  return info(op).kind == OpKind::kGenerator ? DType::kInt64 : dtype;
}

// The type that a pointwise op yields, before it is converted to the output's.
inline DType result_dtype(Op op, DType dtype) {
  return info(op).typing == Typing::kBool ? DType::kBool : dtype;
}

// Matmuls and convolutions, for which hardware has half-type instructions.
inline bool is_product(Op op) {
  return op == Op::kMatmul || op == Op::kConv || op == Op::kConvInputGrad ||
         op == Op::kConvWeightGrad;
}

// Three small fields in one word.
struct Fields {
  template <class First, class Second>
  static int64_t pack(First first, Second second, int64_t third) {
    return std::bit_cast<int64_t>(Fields{static_cast<int16_t>(first),
                                         static_cast<int16_t>(second),
                                         static_cast<int32_t>(third)});
  }

  int16_t first, second;
  int32_t third;
};

// How an operand's type is written.
enum class Spelling : uint8_t {
  kScalar,
  kNumbered,  // The same word has its layout's number.
  kInFull,    // It has the rank, and each size and stride follows.
};

// A key is a header, then each input, then each output.
void encode_header(Op op, DType dtype, const Attributes& attributes,
                   size_t input_count, size_t output_count, Key& key);
void encode_type(DType dtype, const Layout& layout, Key& key);
inline void encode_type(DType dtype, const InternedLayout& layout, Key& key) {
  layout.number() == InternedLayout::kUnnumbered
      ? encode_type(dtype, *layout, key)
      : key.push_back(
            Fields::pack(dtype, Spelling::kNumbered, layout.number()));
}
inline void encode_scalar_type(DType dtype, Key& key) {
  key.push_back(Fields::pack(dtype, Spelling::kScalar, 0));
}
void encode(const OpSpec& spec, Key& key);  // With every layout in full.

// Reads one spec and moves `cursor` past it.
OpSpec decode(const int64_t*& cursor);

}  // namespace tandem::internal
