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
  size_t kept_bytes = 0;  // With the assembler's own state.
};

// Null if the code needs too many registers, the processor is too old, or the
// system refuses executable memory. Equal code is assembled once.
std::shared_ptr<const MachineCode> assemble(const VectorCode& code);

}  // namespace tandem::internal::cpu
