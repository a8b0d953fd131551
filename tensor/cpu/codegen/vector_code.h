// The body of a loop over a block, in SSA form, with one step for each machine
// instruction. It is what `machine_code.h` assembles.
//
// For `(x * y).relu()`: load, load, mul, constant, compare, constant, select,
// store.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "tensor/dtype.h"
#include "tensor/ir/op.h"

namespace tandem::internal::cpu {

// Whether `VectorCode::apply`, or `convert` for kCopy, supports the op. `first`
// is the type of its first operand.
bool has_formula(Op op, DType dtype, DType first);

class VectorCode {
 public:
  enum class Kind : uint8_t {
    kConstant,  // `number` has its bits.
    kLoad,      // `number` is the slot, here and for the next two.
    kStore,
    kPrefetch,
    kAdd,
    kSub,
    kMul,
    kDiv,
    kSqrt,
    kMin,
    kMax,
    kMulAdd,     // a * b + c
    kNegMulAdd,  // -a * b + c
    kNegMulSub,  // -a * b - c
    kAnd,
    kOr,
    kXor,
    kAddBits,    // As integers.
    kShiftLeft,  // By `number` bits, as is the next.
    kShiftRight,
    kRoundToFloat16,
    kCompare,  // `number` is x86's predicate.
    kSelect,   // a ? b : c
  };

  static constexpr int kAbsent = -1;

  // Operands refer to a step's result by the step's index.
  struct Step {
    bool has_result() const {
      return kind != Kind::kStore && kind != Kind::kPrefetch;
    }

    Kind kind;
    std::array<int, 3> operands{kAbsent, kAbsent, kAbsent};
    int32_t number = 0;
    bool is_mask = false;  // The result, or the memory accessed, is bool.
    bool uniform = false;  // The result is constant across a block.
    // The dtype of the memory accessed. In a register, a float16 or bfloat16
    // value is a float32 that has been rounded to that type.
    DType stored = DType::kFloat32;
  };

  int load(int slot, DType dtype, bool uniform);
  void store(int slot, DType dtype, int value);
  void prefetch(int slot, DType dtype);  // Prefetches one block ahead.
  int apply(Op op, std::span<const int> operands);
  int convert(int value, DType from, DType to);  // For kCopy.

  // Returns the step's index. A step with operands is uniform if they all are.
  int append(Step step);

  const std::vector<Step>& steps() const { return steps_; }

 private:
  std::vector<Step> steps_;
};

// Register allocation for vector code, by linear scan and without spills.

// The largest unroll factor. A loop runs each step on several vectors, its
// *copies*, before the next step, to hide latency. A uniform step runs once for
// all copies.
inline constexpr int kMaxCopies = 4;

// A bit for each register that may be used.
struct RegisterFile {
  uint32_t vectors;
  uint32_t masks;  // If zero, masks live in vector registers.
};

// For each step and copy, the register of its result.
using Registers = std::vector<std::array<int, kMaxCopies>>;

// Returns nullopt if the code needs more registers than `free` has.
std::optional<Registers> allocate_registers(const VectorCode& code, int copies,
                                            RegisterFile free);

}  // namespace tandem::internal::cpu
