// A kernel lowered for the CPU: a list of block functions to call, and the
// place of every value in one thread's scratch memory.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "tensor/cpu/kernel/block_ops.h"
#include "tensor/cpu/kernel/blocking.h"
#include "tensor/cpu/kernel/reduction.h"
#include "tensor/ir/kernel.h"

namespace tandem::internal::cpu {

// A *slot* points to one block of a value. There is one for each input, and
// then one for each instruction.
struct Program {
  explicit Program(const Kernel& kernel);

  struct Input {
    Placement placement;
    int operand;  // Index of its pointer, or -1 if it is an index.
  };

  struct Instruction {
    BlockFn function;
    int result;
    std::array<int, 3> operands;
  };

  struct Output {
    Placement placement;
    int slot;
    bool direct = false;  // Its instruction writes it where it belongs.
    std::optional<Reduction> reduction;
    int64_t size = 0;  // Of a reduction: elements in all.
  };

  // A slot that walks through more memory than the caches near a core hold.
  struct Prefetched {
    int slot;
    int64_t element_size;
  };

  Blocking blocking;
  std::vector<Input> inputs;
  std::vector<Instruction> instructions;
  std::vector<Output> outputs;
  std::vector<Prefetched> prefetched;
  int64_t lines_per_instruction = 0;     // How much of them to prefetch.
  std::vector<int64_t> scratch_offsets;  // For each slot.
  int64_t scratch_bytes = 0;
};

}  // namespace tandem::internal::cpu
