// Assembles vector code into a loop over a block, for AVX2 or AVX-512. A run of
// ops then keeps its values in registers, where block functions would store
// each one and load it again.
#pragma once

#include <cstdint>
#include <memory>

#include "tensor/cpu/codegen/vector_code.h"

namespace tandem::internal::cpu {

struct MachineCode {
  virtual ~MachineCode() = default;

  // Touches `count` elements of each slot that is not uniform, and no more.
  void (*run)(int64_t count, void* const* slots) = nullptr;
  size_t kept_bytes = 0;  // Memory held, including the assembler's state.
};

// Returns null if the code needs too many registers, the CPU lacks AVX2, or the
// system refuses executable memory. Results are cached.
std::shared_ptr<const MachineCode> assemble(const VectorCode& code);

}  // namespace tandem::internal::cpu
