// A kernel lowered for the CPU: a list of block functions and generated loops
// to call, and the place of every value in one thread's scratch memory.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "tensor/cpu/codegen/machine_code.h"
#include "tensor/cpu/kernel/block_ops.h"
#include "tensor/cpu/kernel/blocking.h"
#include "tensor/cpu/kernel/reduction.h"
#include "tensor/ir/kernel.h"

namespace tandem::internal::cpu {

// Rounds up to whole cache lines.
int64_t whole_lines(int64_t bytes);

// A *slot* points to one block of a value. There is one for each input, and
// then one for each instruction. Scratch memory starts with them.
struct Program {
  // `cached[i]` says that the memory behind the kernel's pointer i is already
  // in cache, and needs no prefetch. `cached` may be empty.
  explicit Program(const Kernel& kernel, const std::vector<bool>& cached = {});

  // An input or an output.
  struct Operand {
    Placement placement;
    int slot;
    int pointer;  // Index into the kernel's pointers.
  };

  // A non-contiguous input, copied to scratch unless it is there already.
  struct Gather : Operand {
    struct Held {
      int64_t offset, size;
    };
    int64_t held;  // Scratch offset of the `Held` that names the last copy.
  };

  struct Index {
    Placement placement;
    int slot;
    int64_t stride;  // Along the outermost loop.
  };

  struct Fold : Operand {
    Reduction reduction;
    int64_t size;   // The number of elements in the reduction's result.
    int64_t bytes;  // Size of the partial results, in whole cache lines.
  };

  // A prefetch of `kBytes` from the block that follows a slot's current one.
  struct Prefetch {
    static constexpr int64_t kBytes = 256;

    int slot;
    int64_t element_size;
    int64_t offset;  // In bytes.
  };

  // A generated loop for a run of kernel instructions, or a `BlockFn` for one.
  struct Instruction {
    std::shared_ptr<const MachineCode> loop;
    BlockFn function = nullptr;
    int result = 0;
    std::array<int, 3> operands{};
    unsigned uniform = 0;
    int prefetches = 0;  // How many of `Program::prefetches` to issue first.
  };

  // Returns the table of pointers to the partial results of each fold
  // (reduction output). The caller fills it in before running the program.
  void** partials(std::byte* scratch) const {
    return reinterpret_cast<void**>(scratch) + scratch_offsets.size();
  }

  Blocking blocking;
  int64_t cost;  // In values touched.

  std::vector<Operand> constants;  // One value throughout, such as a scalar.
  std::vector<Operand> direct;     // Read or written in place.
  std::vector<Gather> gathers;
  std::vector<Index> indices;
  std::vector<Prefetch> prefetches;
  std::vector<Instruction> instructions;
  std::vector<Operand> scatters;
  std::vector<Fold> folds;

  std::vector<int64_t> scratch_offsets;  // For each slot.
  int64_t scratch_bytes = 0;             // In whole cache lines.
  int64_t partial_bytes = 0;             // Of all folds.
};

}  // namespace tandem::internal::cpu
