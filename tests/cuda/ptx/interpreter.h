// Runs PTX, the assembly language that NVRTC compiles CUDA C++ to, on the host,
// and stops at anything whose result a GPU would leave undefined.
//
//   Program program = decode(parse(text), "kernel");
//   Interpreter(program, grid, memory).run_all_blocks();
//
// The files, in the order to read them:
//   parser          Text to a syntax tree.
//   decoder         The tree to a Program (program.h).
//   semantics.h     What each instruction does: integers, floats, conversions,
//                   memory_access and shuffles.
//   scheduler       Branches, barriers, and which lanes run next.
//   address_spaces  Bounds and alignment.
//   races           The race detector.
//
// Memory here is sequentially consistent, which a GPU's is too for a program
// with no races. What ptxas makes of the PTX is not checked.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "tests/cuda/ptx/program.h"

namespace tandem::internal::cuda::ptx {

// What cuMemAlloc hands out. Its addresses are beyond 32 bits.
class DeviceMemory {
 public:
  virtual ~DeviceMemory() = default;

  // The host's copy of these bytes, or null unless one allocation has them all.
  // An atomic asks twice, to read and then to write.
  virtual std::byte* find(uint64_t address, size_t bytes, bool writes) = 0;
};

struct Grid {
  struct Size {
    int64_t count() const { return int64_t{x} * y; }

    uint32_t x = 1, y = 1;
  };

  Size blocks, threads;
  std::span<const std::byte> arguments;
  // For counting: races go unchecked, and the program's global variables keep
  // their values.
  bool is_dry_run = false;
};

// Each counts once for every thread that comes to it.
struct InstructionCounts {
  int64_t all = 0;
  int64_t float64 = 0;            // Arithmetic, comparisons and conversions.
  int64_t integer_divisions = 0;  // And remainders.
};

class AddressSpaces;

// One launch of a kernel. A fault throws an Error with the instruction's text.
class Interpreter {
 public:
  Interpreter(Program& program, const Grid& grid, DeviceMemory& device);
  ~Interpreter();

  // Blocks are numbered along x first.
  InstructionCounts run_block(int64_t block);

  // Runs the last first, as a block does its warps and an atomic its lanes. A
  // kernel that relies on the order of its atomics mostly expects the opposite.
  void run_all_blocks();

  // Whether it has written any of the program's own global variables.
  bool wrote_globals() const;

 private:
  const Program& program_;
  Grid grid_;
  std::unique_ptr<AddressSpaces> memory_;
  std::vector<Lanes> constants_;
  std::unique_ptr<Lanes[]> registers_;  // Of all a block's warps.
};

}  // namespace tandem::internal::cuda::ptx
