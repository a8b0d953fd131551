// Instructions on float32 and float64. The host's arithmetic is IEEE's, as the
// GPU's is. An `.approx` instruction may be off by a few units in the last
// place on a GPU, and here is as exact as the host's library.
#include <cmath>
#include <limits>
#include <utility>

#include "tests/cuda/ptx/lanewise.h"

namespace tandem::internal::cuda::ptx {
namespace {

// A comparison is true for some of these four outcomes.
enum Outcome { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

template <class T, int kOutcomes>
Semantics true_for() {
  return lanewise([](T a, T b) {
    const Outcome outcome = a < b    ? kLess
                            : a == b ? kEqual
                            : a > b  ? kGreater
                                     : kUnordered;
    return (kOutcomes & outcome) != 0;
  });
}

template <class T>
Semantics float_comparison(Opcode& opcode) {
  const std::pair<std::string_view, Semantics> all[] = {
      {"eq", true_for<T, kEqual>()},
      {"ne", true_for<T, kLess | kGreater>()},
      {"lt", true_for<T, kLess>()},
      {"le", true_for<T, kLess | kEqual>()},
      {"gt", true_for<T, kGreater>()},
      {"ge", true_for<T, kGreater | kEqual>()},
      {"num", true_for<T, kLess | kEqual | kGreater>()},
      {"equ", true_for<T, kUnordered | kEqual>()},
      {"neu", true_for<T, kUnordered | kLess | kGreater>()},
      {"ltu", true_for<T, kUnordered | kLess>()},
      {"leu", true_for<T, kUnordered | kLess | kEqual>()},
      {"gtu", true_for<T, kUnordered | kGreater>()},
      {"geu", true_for<T, kUnordered | kGreater | kEqual>()},
      {"nan", true_for<T, kUnordered>()}};
  for (const auto& [modifier, semantics] : all) {
    if (opcode.take(modifier)) {
      return semantics;
    }
  }
  return {};
}

// -0 is below +0. A NaN loses to a number, unless `.NaN` is asked for.
template <class T, bool kIsMax>
Semantics float_extremum(Opcode& opcode) {
  static constexpr auto kOfNumbers = [](T a, T b) {
    const bool a_is_lower = a == b ? std::signbit(a) : a < b;
    return a_is_lower == kIsMax ? b : a;
  };
  if (opcode.take("NaN")) {
    return lanewise([](T a, T b) {
      return std::isunordered(a, b) ? std::numeric_limits<T>::quiet_NaN()
                                    : kOfNumbers(a, b);
    });
  }
  return lanewise([](T a, T b) {
    return std::isnan(a) ? b : std::isnan(b) ? a : kOfNumbers(a, b);
  });
}

Semantics approximation_of_float32(std::string_view name) {
  if (name == "div") {  // So it gives 0 for a divisor beyond 2^126.
    return lanewise(
        [](float a, float b) { return a * flush_subnormal(1 / b); });
  }
  return name == "rcp"     ? lanewise([](float a) { return 1 / a; })
         : name == "sqrt"  ? lanewise([](float a) { return std::sqrt(a); })
         : name == "rsqrt" ? lanewise([](float a) { return 1 / std::sqrt(a); })
         : name == "ex2"   ? lanewise([](float a) { return std::exp2(a); })
         : name == "lg2"   ? lanewise([](float a) { return std::log2(a); })
         : name == "sin"   ? lanewise([](float a) { return std::sin(a); })
         : name == "cos"   ? lanewise([](float a) { return std::cos(a); })
         : name == "tanh"  ? lanewise([](float a) { return std::tanh(a); })
                           : Semantics{};
}

double upper_word(double x) {
  return from_bits<double>(to_bits(x) & 0xffffffff00000000);
}

// With .ftz these read and write only the upper word: they are first guesses,
// for Newton's method to refine.
Semantics approximation_of_float64(std::string_view name, bool is_coarse) {
  if (name == "rcp" && is_coarse) {
    return lanewise([](double a) { return upper_word(1 / upper_word(a)); });
  }
  if (name == "rsqrt" && is_coarse) {
    return lanewise(
        [](double a) { return upper_word(1 / std::sqrt(upper_word(a))); });
  }
  return name == "rsqrt" ? lanewise([](double a) { return 1 / std::sqrt(a); })
                         : Semantics{};
}

template <class T>
Semantics float_arithmetic(Opcode& opcode) {
  const std::string_view name = opcode.name;
  if (name == "div") {
    opcode.take("full");  // Within two units in the last place.
    return lanewise([](T a, T b) { return a / b; });
  }
  if (name == "fma" || name == "mad") {
    return lanewise([](T a, T b, T c) { return std::fma(a, b, c); });
  }
  if (name == "copysign") {  // The operands are the other way round from C's.
    return lanewise([](T sign, T size) { return std::copysign(size, sign); });
  }
  return name == "add"    ? lanewise([](T a, T b) { return a + b; })
         : name == "sub"  ? lanewise([](T a, T b) { return a - b; })
         : name == "mul"  ? lanewise([](T a, T b) { return a * b; })
         : name == "neg"  ? lanewise([](T a) { return -a; })
         : name == "abs"  ? lanewise([](T a) { return std::fabs(a); })
         : name == "rcp"  ? lanewise([](T a) { return 1 / a; })
         : name == "sqrt" ? lanewise([](T a) { return std::sqrt(a); })
         : name == "min"  ? float_extremum<T, false>(opcode)
         : name == "max"  ? float_extremum<T, true>(opcode)
         : name == "setp" ? float_comparison<T>(opcode)
                          : Semantics{};
}

}  // namespace

void take_float_modifiers(Opcode& opcode, Instruction& instruction) {
  instruction.flushes_subnormals = opcode.take("ftz");
  instruction.saturates = opcode.take("sat");
  opcode.take("rn");
  instruction.rounding = opcode.take("rz")   ? FE_TOWARDZERO
                         : opcode.take("rm") ? FE_DOWNWARD
                         : opcode.take("rp") ? FE_UPWARD
                                             : FE_TONEAREST;
}

Semantics float_semantics(Opcode& opcode, Instruction& instruction) {
  take_float_modifiers(opcode, instruction);
  const bool is_single = opcode.type() == "f32";
  if (opcode.take("approx")) {
    return is_single ? approximation_of_float32(opcode.name)
                     : approximation_of_float64(opcode.name,
                                                instruction.flushes_subnormals);
  }
  return is_single ? float_arithmetic<float>(opcode)
                   : float_arithmetic<double>(opcode);
}

}  // namespace tandem::internal::cuda::ptx
