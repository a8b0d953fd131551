// What each opcode does, after the PTX ISA manual. The decoder asks once for
// each instruction, and gets a function that runs it on a warp.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "tests/cuda/ptx/program.h"

namespace tandem::internal::cuda::ptx {

// `cvt.rn.f32.s64` is a name, the modifier rn, and two types. Decoding takes
// the modifiers that it understands, so one that is left over is unknown.
struct Opcode {
  explicit Opcode(std::string_view text) {
    for (const std::string_view part : absl::StrSplit(text, '.')) {
      if (name.empty()) {
        name = part;
      } else {
        (is_type(part) ? types : modifiers).push_back(part);
      }
    }
  }

  bool take(std::string_view modifier) {
    const auto* found = std::ranges::find(modifiers, modifier);
    return found != modifiers.end() && (modifiers.erase(found), true);
  }

  Space take_space() {
    for (const std::string_view modifier : modifiers) {
      if (const Space space = space_named(modifier); space != Space::kGeneric) {
        take(modifier);
        return space;
      }
    }
    return Space::kGeneric;
  }

  std::string_view type() const { return types.empty() ? "" : types[0]; }

  static bool is_type(std::string_view part) {
    return part == "pred" || part.starts_with("bf16") ||
           (part.size() > 1 && part.find_first_of("bsuf") == 0 &&
            absl::ascii_isdigit(part[1]));
  }

  std::string_view name;
  absl::InlinedVector<std::string_view, 4> modifiers, types;
};

struct Semantics {
  Execute execute = nullptr;  // Null if the opcode is unknown.
  size_t operands = 0;
};

// Returns `visit(T{})`, where T is the C++ type for `type`, if that is one of
// the integer types that arithmetic takes.
template <class Visit>
Semantics visit_integer(std::string_view type, Visit visit) {
  return type == "s16"                    ? visit(int16_t{})
         : type == "s32"                  ? visit(int32_t{})
         : type == "s64"                  ? visit(int64_t{})
         : type == "u16" || type == "b16" ? visit(uint16_t{})
         : type == "u32" || type == "b32" ? visit(uint32_t{})
         : type == "u64" || type == "b64" ? visit(uint64_t{})
                                          : Semantics{};
}

// The same, with the types that only loads, stores and conversions add.
template <class Visit>
Semantics visit_number(std::string_view type, Visit visit) {
  return type == "s8"                   ? visit(int8_t{})
         : type == "u8" || type == "b8" ? visit(uint8_t{})
         : type == "f32"                ? visit(float{})
         : type == "f64"                ? visit(double{})
                                        : visit_integer(type, visit);
}

// The families of instructions. They note in `instruction` the modifiers that
// its function will read.
Semantics integer_semantics(Opcode& opcode);
Semantics float_semantics(Opcode& opcode, Instruction& instruction);
Semantics conversion_semantics(Opcode& opcode, Instruction& instruction);
Semantics move_semantics(Opcode& opcode, size_t results, size_t inputs);
Semantics memory_semantics(Opcode& opcode, Instruction& instruction);
Semantics warp_semantics(Opcode& opcode, Instruction& instruction);

// Takes .ftz, .sat and a rounding mode, if the opcode has them.
void take_float_modifiers(Opcode& opcode, Instruction& instruction);

}  // namespace tandem::internal::cuda::ptx
