#include "tensor/cpu/codegen/vector_code.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace tandem::internal::cpu {
namespace {

using enum VectorCode::Kind;

// The result of a step. A constant gets a step of its own at each use, so that
// it holds a register only for a moment.
struct Vec {
  VectorCode* code = nullptr;  // Null for a constant.
  int32_t number = 0;          // The step, or the constant's bits.
};
using Mask = Vec;

Vec splat(float value) { return {nullptr, std::bit_cast<int32_t>(value)}; }

Vec write(VectorCode::Kind kind, std::initializer_list<Vec> operands,
          int32_t number = 0) {
  VectorCode* code =
      std::ranges::find_if(operands, [](Vec v) { return v.code; })->code;
  VectorCode::Step step{
      .kind = kind, .number = number, .is_mask = kind == kCompare};
  std::ranges::transform(operands, step.operands.begin(), [&](Vec v) {
    return v.code != nullptr
               ? v.number
               : code->append(
                     {.kind = kConstant, .number = v.number, .uniform = true});
  });
  return {code, code->append(step)};
}

// x86's predicates. A NaN makes each false, or true once it is negated.
enum Predicate : uint8_t {
  kEqual = 0,
  kLess = 1,
  kLessOrEqual = 2,
  kUnordered = 3,  // True for a NaN.
  kNegated = 4,
};

constexpr Vec kSignBit{nullptr, INT32_MIN};
constexpr Vec kOtherBits{nullptr, INT32_MAX};

// NOLINTBEGIN(readability-identifier-naming): they stand in for Highway's.
Vec Add(Vec a, Vec b) { return write(kAdd, {a, b}); }
Vec Sub(Vec a, Vec b) { return write(kSub, {a, b}); }
Vec Mul(Vec a, Vec b) { return write(kMul, {a, b}); }
Vec Div(Vec a, Vec b) { return write(kDiv, {a, b}); }
Vec Sqrt(Vec x) { return write(kSqrt, {x}); }
Vec Min(Vec a, Vec b) { return write(kMin, {a, b}); }
Vec Max(Vec a, Vec b) { return write(kMax, {a, b}); }
Vec MulAdd(Vec a, Vec b, Vec c) { return write(kMulAdd, {a, b, c}); }
Vec NegMulAdd(Vec a, Vec b, Vec c) { return write(kNegMulAdd, {a, b, c}); }
Vec NegMulSub(Vec a, Vec b, Vec c) { return write(kNegMulSub, {a, b, c}); }
Vec Neg(Vec x) { return write(kXor, {x, kSignBit}); }
Vec Abs(Vec x) { return write(kAnd, {x, kOtherBits}); }
Vec CopySignToAbs(Vec size, Vec sign) {
  return write(kOr, {size, write(kAnd, {sign, kSignBit})});
}
Mask Eq(Vec a, Vec b) { return write(kCompare, {a, b}, kEqual); }
Mask Lt(Vec a, Vec b) { return write(kCompare, {a, b}, kLess); }
Mask Le(Vec a, Vec b) { return write(kCompare, {a, b}, kLessOrEqual); }
Mask Gt(Vec a, Vec b) { return write(kCompare, {b, a}, kLess); }
Mask Ge(Vec a, Vec b) { return write(kCompare, {b, a}, kLessOrEqual); }
Mask IsNaN(Vec x) { return write(kCompare, {x, x}, kUnordered); }
Mask Not(Mask comparison) {
  VectorCode::Step step = comparison.code->steps()[comparison.number];
  step.number ^= kNegated;
  return {comparison.code, comparison.code->append(step)};
}
Vec IfThenElse(Mask condition, Vec yes, Vec no) {
  return write(kSelect, {condition, yes, no});
}
// NOLINTEND(readability-identifier-naming)

Vec low_bits_to_exponent(Vec x) { return write(kShiftLeft, {x}, 23); }

#include "tensor/cpu/kernel/float_formulas-inl.h"

// Rounds to nearest, ties to even, as BFloat16's constructor does.
Vec round_to_bfloat16(Vec x) {
  const auto bits = [](int32_t number) { return Vec{nullptr, number}; };
  const Vec odd = write(kAnd, {write(kShiftRight, {x}, 16), bits(1)});
  const Vec raised = write(kAddBits, {write(kAddBits, {x, bits(0x7fff)}), odd});
  const Vec rounded = write(kAnd, {raised, bits(-0x10000)});
  return IfThenElse(IsNaN(x), bits(0x7fc00000), rounded);
}

using Formula = int (*)(VectorCode& code, std::span<const int> operands);

// Pass `kFormula` as the argument too, so that its arity can be deduced.
template <auto kFormula, class... In>
constexpr Formula as_formula(Vec (* /*formula*/)(In...)) {
  return [](VectorCode& code, std::span<const int> operands) {
    return [&]<size_t... kI>(std::index_sequence<kI...>) {
      return kFormula(Vec{&code, operands[kI]}...).number;
    }(std::index_sequence_for<In...>{});
  };
}

Formula find_formula(Op op) {
  switch (op) {
#define TANDEM_CASE(name, formula, types) \
  case Op::name:                          \
    return as_formula<formula>(formula);
    TANDEM_FLOAT_FORMULAS(TANDEM_CASE)
    default:
      return nullptr;
  }
}

// For each step, the last one that reads it, or else itself.
std::vector<int> find_last_uses(const std::vector<VectorCode::Step>& steps) {
  std::vector<int> last(steps.size());
  for (int i = 0; i < std::ssize(steps); ++i) {
    last[i] = i;
    for (const int operand : steps[i].operands) {
      if (operand != VectorCode::kAbsent) {
        last[operand] = i;
      }
    }
  }
  return last;
}

}  // namespace

bool has_formula(Op op, DType dtype, DType first) {
  if (op == Op::kCopy) {
    return widened(dtype) == DType::kFloat32 &&
           (first == DType::kBool || widened(first) == DType::kFloat32);
  }
  return dtype == DType::kFloat32 && find_formula(op) != nullptr;
}

int VectorCode::load(int slot, DType dtype, bool uniform) {
  return append({.kind = kLoad,
                 .number = slot,
                 .is_mask = dtype == DType::kBool,
                 .uniform = uniform,
                 .stored = dtype});
}

void VectorCode::store(int slot, DType dtype, int value) {
  steps_.push_back({.kind = kStore,
                    .operands = {value, kAbsent, kAbsent},
                    .number = slot,
                    .is_mask = dtype == DType::kBool,
                    .stored = dtype});
}

void VectorCode::prefetch(int slot, DType dtype) {
  append({.kind = kPrefetch, .number = slot, .stored = dtype});
}

int VectorCode::apply(Op op, std::span<const int> operands) {
  return find_formula(op)(*this, operands);
}

int VectorCode::convert(int value, DType from, DType to) {
  const Vec x{this, value};
  return (from == DType::kBool     ? from_bool(x)
          : to == DType::kBFloat16 ? round_to_bfloat16(x)
          : to == DType::kFloat16  ? write(kRoundToFloat16, {x})
                                   : x)
      .number;
}

int VectorCode::append(Step step) {
  if (step.operands[0] != kAbsent) {
    step.uniform = std::ranges::all_of(step.operands, [&](int operand) {
      return operand == kAbsent || steps_[operand].uniform;
    });
  }
  steps_.push_back(step);
  return static_cast<int>(steps_.size()) - 1;
}

std::optional<Registers> allocate_registers(const VectorCode& code, int copies,
                                            RegisterFile free) {
  const std::vector<VectorCode::Step>& steps = code.steps();
  const std::vector<int> last_uses = find_last_uses(steps);
  const bool has_masks = free.masks != 0;
  const auto pool = [&](int step) -> uint32_t& {
    return has_masks && steps[step].is_mask ? free.masks : free.vectors;
  };
  Registers registers(steps.size());
  for (int i = 0; i < std::ssize(steps); ++i) {
    const int count = steps[i].uniform ? 1 : copies;
    for (int copy = 0; copy < count; ++copy) {
      const auto release_if_dead = [&](int value) {
        if (value != VectorCode::kAbsent && last_uses[value] == i &&
            (!steps[value].uniform || copy + 1 == count)) {
          pool(value) |= 1U << registers[value][copy];
        }
      };
      // A result may take the register of an operand.
      for (const int operand : steps[i].operands) {
        release_if_dead(operand);
      }
      if (!steps[i].has_result()) {
        continue;
      }
      if (pool(i) == 0) {
        return std::nullopt;
      }
      registers[i][copy] = std::countr_zero(pool(i));
      pool(i) &= pool(i) - 1;
      release_if_dead(i);
    }
    if (steps[i].uniform) {
      registers[i].fill(registers[i][0]);
    }
  }
  return registers;
}

}  // namespace tandem::internal::cpu
