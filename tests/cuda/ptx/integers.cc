// Instructions on integers, bits and predicates.
#include <algorithm>
#include <bit>
#include <type_traits>

#include "tests/cuda/ptx/lanewise.h"

namespace tandem::internal::cuda::ptx {
namespace {

template <class T>
constexpr uint32_t kBits = 8 * sizeof(T);

// Holds any sum or product of two Ts, so that nothing overflows on the host.
// Converting it back to T wraps around, as the GPU does.
template <class T>
using Exact = std::conditional_t<
    std::is_signed_v<T>,
    std::conditional_t<sizeof(T) == 8, __int128_t, int64_t>,
    std::conditional_t<sizeof(T) == 8, __uint128_t, uint64_t>>;

template <class T>
T low_product(T a, T b) {
  return Exact<T>{a} * b;
}
template <class T>
T high_product(T a, T b) {
  return Exact<T>{a} * b >> kBits<T>;
}

// The sum, and the carry out of it.
template <class T>
std::array<T, 2> add_carrying(T a, T b, bool carry) {
  using Unsigned = std::make_unsigned_t<T>;
  const auto sum = Exact<Unsigned>{Unsigned(a)} + Unsigned(b) + carry;
  return {T(sum), T(sum >> kBits<T>)};
}

// The decoder adds the carry flag to these as a last result and a last input.
template <class T>
Semantics carrying_arithmetic(Opcode& opcode) {
  if (opcode.name == "addc") {
    return lanewise(
        [](T a, T b, bool carry) { return add_carrying(a, b, carry); });
  }
  if (opcode.name == "subc") {
    return lanewise([](T a, T b, bool borrow) {
      const auto [difference, carry] = add_carrying<T>(a, ~b, !borrow);
      return std::array<T, 2>{difference, carry == 0};
    });
  }
  if (opcode.name == "madc" && opcode.take("lo")) {
    return lanewise([](T a, T b, T c, bool carry) {
      return add_carrying(low_product(a, b), c, carry);
    });
  }
  if (opcode.name == "madc" && opcode.take("hi")) {
    return lanewise([](T a, T b, T c, bool carry) {
      return add_carrying(high_product(a, b), c, carry);
    });
  }
  return {};
}

template <class T>
Semantics integer_product(Opcode& opcode) {
  if (opcode.take("lo")) {
    return lanewise([](T a, T b) { return low_product(a, b); });
  }
  if (opcode.take("hi")) {
    return lanewise([](T a, T b) { return high_product(a, b); });
  }
  if (sizeof(T) < 8 && opcode.take("wide")) {
    return lanewise([](T a, T b) -> uint64_t { return Exact<T>{a} * b; });
  }
  return {};
}

template <class T>
Semantics integer_multiply_add(Opcode& opcode) {
  if (opcode.take("lo")) {
    return lanewise([](T a, T b, T c) -> T { return Exact<T>{a} * b + c; });
  }
  if (opcode.take("hi")) {
    return lanewise(
        [](T a, T b, T c) -> T { return Exact<T>{high_product(a, b)} + c; });
  }
  if (sizeof(T) < 8 && opcode.take("wide")) {
    return lanewise(
        [](T a, T b, uint64_t c) -> uint64_t { return Exact<T>{a} * b + c; });
  }
  return {};
}

template <class T>
Semantics integer_arithmetic(Opcode& opcode) {
  const std::string_view name = opcode.name;
  if (name == "add") {
    return lanewise([](T a, T b) -> T { return Exact<T>{a} + b; });
  }
  if (name == "sub") {
    return lanewise([](T a, T b) -> T { return Exact<T>{a} - b; });
  }
  if (name == "mul") {
    return integer_product<T>(opcode);
  }
  if (name == "mad") {
    return integer_multiply_add<T>(opcode);
  }
  // Dividing by zero does not trap. It gives an unspecified value.
  if (name == "div") {
    return lanewise(
        [](T a, T b) { return b == 0 ? T(-1) : T(Exact<T>{a} / b); });
  }
  if (name == "rem") {
    return lanewise(
        [](T a, T b) { return b == 0 ? T(-1) : T(Exact<T>{a} % b); });
  }
  if (name == "neg") {
    return lanewise([](T a) -> T { return -Exact<T>{a}; });
  }
  if (name == "abs") {
    return lanewise([](T a) -> T { return a > 0 ? a : -Exact<T>{a}; });
  }
  if (name == "min") {
    return lanewise([](T a, T b) { return std::min(a, b); });
  }
  if (name == "max") {
    return lanewise([](T a, T b) { return std::max(a, b); });
  }
  return carrying_arithmetic<T>(opcode);
}

template <class T>
Semantics integer_comparison(Opcode& opcode) {
  return opcode.take("eq")   ? lanewise([](T a, T b) { return a == b; })
         : opcode.take("ne") ? lanewise([](T a, T b) { return a != b; })
         : opcode.take("lt") ? lanewise([](T a, T b) { return a < b; })
         : opcode.take("le") ? lanewise([](T a, T b) { return a <= b; })
         : opcode.take("gt") ? lanewise([](T a, T b) { return a > b; })
         : opcode.take("ge") ? lanewise([](T a, T b) { return a >= b; })
                             : Semantics{};
}

// Shifts by the whole width or more push every bit out.
template <class T>
T shift_left(T a, uint32_t by) {
  return by < kBits<T> ? uint64_t(a) << by : 0;
}
template <class T>
T shift_right(T a, uint32_t by) {
  return Exact<T>{a} >> std::min(by, kBits<T>);
}

// A signed field is extended by its top bit, or by `a`'s if it runs past that.
template <class T>
T extract_field(T a, uint8_t first, uint8_t length) {
  const uint32_t above = kBits<T> - std::min<uint32_t>(length, kBits<T>);
  return shift_right(shift_left(shift_right(a, first), above), above);
}

// The place of the highest bit that differs from the sign, or else -1.
template <class T>
uint32_t find_top_bit(T a) {
  const auto magnitude = std::make_unsigned_t<T>(Exact<T>{a} >> kBits<T> ^ a);
  return std::bit_width(magnitude) - 1;
}

template <class T>
Semantics bit_operation(Opcode& opcode) {
  using Unsigned = std::make_unsigned_t<T>;
  const std::string_view name = opcode.name;
  if (name == "shl") {
    return lanewise([](T a, uint32_t by) { return shift_left(a, by); });
  }
  if (name == "shr") {
    return lanewise([](T a, uint32_t by) { return shift_right(a, by); });
  }
  if (name == "clz") {
    return lanewise([](Unsigned a) { return std::countl_zero(a); });
  }
  if (name == "popc") {
    return lanewise([](Unsigned a) { return std::popcount(a); });
  }
  if (name == "bfind" && opcode.take("shiftamt")) {
    return lanewise([](T a) {
      const uint32_t top = find_top_bit(a);
      return top < kBits<T> ? kBits<T> - 1 - top : top;
    });
  }
  if (name == "bfind") {
    return lanewise([](T a) { return find_top_bit(a); });
  }
  if (name == "bfe") {
    return lanewise([](T a, uint8_t first, uint8_t length) {
      return extract_field(a, first, length);
    });
  }
  if (name == "bfi") {
    return lanewise([](T field, T base, uint8_t first, uint8_t length) -> T {
      const T place = shift_left<T>(~shift_left<T>(-1, length), first);
      return (base & ~place) | (shift_left(field, first) & place);
    });
  }
  return {};
}

// Each nibble of `choices` picks a byte of the pair. Its top bit asks for that
// byte's sign, eight times over.
uint32_t permute_bytes(uint64_t pair, uint32_t choices) {
  uint32_t result = 0;
  for (int i = 0; i < 4; ++i, choices >>= 4) {
    const auto byte = static_cast<int8_t>(pair >> 8 * (choices & 7));
    result |= (((choices & 8) != 0 ? byte >> 7 : byte) & 0xffU) << 8 * i;
  }
  return result;
}

uint64_t join_words(uint32_t low, uint32_t high) {
  return uint64_t{high} << 32 | low;
}

// Shifts two words as one, and keeps the word that the bits move into.
template <bool kClamps>
Semantics funnel_shift(Opcode& opcode) {
  static constexpr auto kLimit = [](uint32_t by) {
    return kClamps ? std::min(by, 32U) : by % 32;
  };
  if (opcode.take("l")) {
    return lanewise([](uint32_t low, uint32_t high, uint32_t by) -> uint32_t {
      return join_words(low, high) << kLimit(by) >> 32;
    });
  }
  if (opcode.take("r")) {
    return lanewise([](uint32_t low, uint32_t high, uint32_t by) -> uint32_t {
      return join_words(low, high) >> kLimit(by);
    });
  }
  return {};
}

// These do the same to bits of any type, floats and predicates included.
Semantics untyped_operation(Opcode& opcode) {
  const std::string_view name = opcode.name;
  if (name == "and") {
    return lanewise([](uint64_t a, uint64_t b) { return a & b; });
  }
  if (name == "or") {
    return lanewise([](uint64_t a, uint64_t b) { return a | b; });
  }
  if (name == "xor") {
    return lanewise([](uint64_t a, uint64_t b) { return a ^ b; });
  }
  if (name == "not") {
    return lanewise([](uint64_t a) { return ~a; });
  }
  if (name == "selp") {
    return lanewise([](uint64_t a, uint64_t b, bool p) { return p ? a : b; });
  }
  return {};
}

}  // namespace

Semantics integer_semantics(Opcode& opcode) {
  if (const Semantics found = untyped_operation(opcode); found.execute) {
    return found;
  }
  if (opcode.name == "prmt") {
    return lanewise([](uint32_t low, uint32_t high, uint32_t choices) {
      return permute_bytes(join_words(low, high), choices);
    });
  }
  if (opcode.name == "shf") {
    return opcode.take("clamp")  ? funnel_shift<true>(opcode)
           : opcode.take("wrap") ? funnel_shift<false>(opcode)
                                 : Semantics{};
  }
  return visit_integer(opcode.type(), [&]<class T>(T) {
    if (opcode.name == "setp") {
      return integer_comparison<T>(opcode);
    }
    const Semantics found = integer_arithmetic<T>(opcode);
    return found.execute ? found : bit_operation<T>(opcode);
  });
}

}  // namespace tandem::internal::cuda::ptx
