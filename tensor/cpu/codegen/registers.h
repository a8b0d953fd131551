// Register allocation for vector code, by linear scan and without spills.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "tensor/cpu/codegen/vector_code.h"

namespace tandem::internal::cpu {

// A loop does each step for several vectors, its *copies*, before the next
// step, so that one's latency hides behind the others. A uniform step is done
// once for all.
inline constexpr int kMaxCopies = 4;

// A bit for each register that may be used.
struct RegisterFile {
  uint32_t vectors;
  uint32_t masks;  // If there are none, masks are vectors.
};

// For each step and copy, the register of its result.
using Registers = std::vector<std::array<int, kMaxCopies>>;

// Nothing if there are too few.
std::optional<Registers> allocate_registers(const VectorCode& code, int copies,
                                            RegisterFile free);

}  // namespace tandem::internal::cpu
