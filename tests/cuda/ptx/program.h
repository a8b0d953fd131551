// A kernel in the form that the interpreter runs: a flat list of instructions,
// whose registers, labels and variables have all become numbers.
#pragma once

#include <array>
#include <bit>
#include <cfenv>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "tests/cuda/ptx/parser.h"

namespace tandem::internal::cuda::ptx {

// An instruction runs for a warp of 32 threads, its *lanes*, at once.
inline constexpr int kLanes = 32;

// A register of each lane. A narrow value is in the low bits, and whoever reads
// it ignores the rest.
using Lanes = std::array<uint64_t, kLanes>;

using Mask = uint32_t;  // A bit for each lane.
inline constexpr Mask kAllLanes = ~Mask{0};

template <class Visit>
void for_each_lane(Mask lanes, Visit visit) {
  for (; lanes != 0; lanes &= lanes - 1) {
    visit(std::countr_zero(lanes));
  }
}

// The first registers of every program. The scheduler sets the coordinates.
enum FixedRegister {
  kThreadX,
  kThreadY,
  kBlockX,
  kBlockY,
  kBlockSizeX,
  kBlockSizeY,
  kGridSizeX,
  kGridSizeY,
  kLaneNumber,
  kCarry,  // What add.cc leaves for addc.
  kSink,   // Takes the results that no one wants.
  kFixedRegisters
};

// An operand: a register, or an entry of Program::constants.
struct Slot {
  uint32_t index : 31 = 0;
  bool is_constant : 1 = false;
};

struct Instruction;
struct Warp;
using Execute = void (*)(const Instruction&, Warp&, Mask active);

struct Instruction {
  // Where the lanes go afterwards. All but kNext are the scheduler's business.
  enum class Flow {
    kNext,
    kBranch,
    kRendezvous,  // Waits for the lanes that its last operand names.
    kBarrier,     // Waits for the whole block.
    kExit
  };
  // Kinds of work that are many times dearer than the rest on a GPU.
  enum class Cost { kOrdinary, kFloat64, kIntegerDivision };

  Execute execute = nullptr;
  Flow flow = Flow::kNext;
  Cost cost = Cost::kOrdinary;
  absl::InlinedVector<Slot, 4> operands;  // As written, with vectors flattened.

  // A guarded instruction skips the lanes whose predicate is not `guard_value`.
  bool is_guarded = false;
  bool guard_value = true;
  Slot guard;

  // For floats.
  bool flushes_subnormals = false;
  bool saturates = false;  // Clamps its result to [0, 1].
  int rounding = FE_TONEAREST;

  // For memory.
  Space space = Space::kGeneric;
  bool is_noncoherent = false;  // Loads through the read-only cache.
  int64_t offset = 0;

  std::vector<int> targets;  // A branch's. Its operand, if any, picks one.
  std::string text;
};

struct Program {
  struct Variable {
    Space space;
    uint64_t address;
    // The contents of a global or constant variable, which last from launch to
    // launch. For the others only the size matters.
    std::vector<std::byte> bytes;
  };

  // Variable n lies in the MiB after address (n + 1) MiB, whatever its space.
  // So an access cannot stray from one into the next, and `cvta` has nothing to
  // convert. Addresses beyond 32 bits are the device's.
  static constexpr int kVariableBits = 20;
  static constexpr uint64_t kFirstDeviceAddress = uint64_t{1} << 32;

  std::vector<Instruction> code;
  std::vector<uint64_t> constants;
  std::vector<Variable> variables;  // The kernel's one parameter comes first.
  uint32_t registers = kFixedRegisters;
  uint64_t max_threads = 0;
};

}  // namespace tandem::internal::cuda::ptx
