// `cvt`, which changes a value's type, and `mov` and `cvta`, which keep its
// bits.
#include <bit>
#include <cmath>
#include <limits>
#include <type_traits>

#include "absl/strings/match.h"
#include "tests/cuda/ptx/lanewise.h"

namespace tandem::internal::cuda::ptx {
namespace {

constexpr uint16_t kHalfNan = 0x7fff;  // Of both half types.

// Both round to the nearest, and ties to even.
uint16_t to_float16(float x) {
  return std::isnan(x) ? kHalfNan
                       : std::bit_cast<uint16_t>(static_cast<_Float16>(x));
}
uint16_t to_bfloat16(float x) {
  const auto bits = std::bit_cast<uint32_t>(x);
  const uint32_t kept = bits >> 16, dropped = bits & 0xffff;
  const bool up = dropped > 0x8000 || (dropped == 0x8000 && kept % 2 == 1);
  return std::isnan(x) ? kHalfNan : kept + (up ? 1 : 0);
}

template <uint16_t kNarrow(float)>
Semantics narrowing_to_half(bool is_pair) {
  if (is_pair) {
    return lanewise([](float high, float low) {
      return uint32_t{kNarrow(high)} << 16 | kNarrow(low);
    });
  }
  return lanewise([](float a) { return kNarrow(a); });
}

Semantics half_conversion(Opcode& opcode) {
  const std::string_view to = opcode.types[0], from = opcode.types[1];
  if (to == "f32" && from == "f16") {
    return lanewise(
        [](uint16_t a) -> float { return std::bit_cast<_Float16>(a); });
  }
  if (to == "f32" && from == "bf16") {
    return lanewise([](uint16_t a) { return uint32_t{a} << 16; });
  }
  if (from != "f32" || !opcode.take("rn")) {
    return {};
  }
  return to.starts_with("bf16")
             ? narrowing_to_half<to_bfloat16>(to.ends_with("x2"))
             : narrowing_to_half<to_float16>(to.ends_with("x2"));
}

// Unlike a cast in C++, it clamps to the integer's range.
template <class To, class From>
To round_to_integer(From x) {
  using Limits = std::numeric_limits<To>;
  if (std::isnan(x)) {
    const bool is_wide = sizeof(From) == 8 || sizeof(To) == 8;
    return is_wide ? uint64_t{1} << (8 * sizeof(To) - 1) : 0;
  }
  const From whole = std::nearbyint(x);
  return whole <= From(Limits::min())   ? Limits::min()
         : whole >= From(Limits::max()) ? Limits::max()
                                        : To(whole);
}

// Takes a mode for rounding to a whole number, and returns whether it had one.
bool take_integer_rounding(Opcode& opcode, Instruction& instruction) {
  for (const auto& [modifier, mode] : {std::pair{"rni", FE_TONEAREST},
                                       {"rzi", FE_TOWARDZERO},
                                       {"rmi", FE_DOWNWARD},
                                       {"rpi", FE_UPWARD}}) {
    if (opcode.take(modifier)) {
      instruction.rounding = mode;
      return true;
    }
  }
  return false;
}

template <class To, class From>
Semantics number_conversion(Opcode& opcode, Instruction& instruction) {
  if (std::is_floating_point_v<To> || std::is_floating_point_v<From>) {
    take_float_modifiers(opcode, instruction);
  }
  if constexpr (std::is_floating_point_v<From>) {
    const bool to_whole = take_integer_rounding(opcode, instruction);
    if constexpr (std::is_integral_v<To>) {
      return lanewise([](From a) { return round_to_integer<To>(a); });
    } else if (to_whole) {
      return lanewise([](From a) { return To(std::nearbyint(a)); });
    }
  }
  return lanewise([](From a) { return To(a); });
}

// Splits a register into the parts in braces, or joins those. The first part is
// the lowest.
template <class Part, size_t kParts>
Semantics repacking(bool splits) {
  constexpr int kShift = 8 * sizeof(Part);
  if (splits) {
    return lanewise([](uint64_t whole) {
      std::array<Part, kParts> parts;
      for (size_t i = 0; i < kParts; ++i) {
        parts[i] = whole >> kShift * i;
      }
      return parts;
    });
  }
  if constexpr (kParts == 2) {
    return lanewise([](Part a, Part b) { return uint64_t{b} << kShift | a; });
  } else {
    return lanewise([](Part a, Part b, Part c, Part d) {
      return ((uint64_t{d} << kShift | c) << kShift | b) << kShift | a;
    });
  }
}

}  // namespace

Semantics conversion_semantics(Opcode& opcode, Instruction& instruction) {
  if (opcode.types.size() != 2) {
    return {};
  }
  if (absl::StrContains(opcode.types[0], "f16") ||
      absl::StrContains(opcode.types[1], "f16")) {
    return half_conversion(opcode);
  }
  return visit_number(opcode.types[0], [&]<class To>(To) {
    return visit_number(opcode.types[1], [&]<class From>(From) {
      return number_conversion<To, From>(opcode, instruction);
    });
  });
}

Semantics move_semantics(Opcode& opcode, size_t results, size_t inputs) {
  if (opcode.name == "cvta") {  // See Program::kVariableBits.
    opcode.take("to");
    opcode.take_space();
  }
  const std::string_view type = opcode.type();
  const size_t parts = std::max(results, inputs);
  const bool splits = results > 1;
  return parts == 1                    ? lanewise([](uint64_t a) { return a; })
         : parts == 2 && type == "b64" ? repacking<uint32_t, 2>(splits)
         : parts == 2 && type == "b32" ? repacking<uint16_t, 2>(splits)
         : parts == 4 && type == "b64" ? repacking<uint16_t, 4>(splits)
         : parts == 4 && type == "b32" ? repacking<uint8_t, 4>(splits)
                                       : Semantics{};
}

}  // namespace tandem::internal::cuda::ptx
