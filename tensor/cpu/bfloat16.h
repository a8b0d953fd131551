// Matmuls and convolutions on the processor's bfloat16 instructions, by oneDNN.
#pragma once

#include <memory>

#include "tensor/runtime/backend.h"

namespace tandem::internal::cpu {

// AVX-512 BF16, or AMX. ONEDNN_MAX_CPU_ISA can hide them.
bool has_bfloat16_instructions();

// Declines float16, the shapes that oneDNN gets wrong, and those on which
// Tandem's float32 code is faster.
std::unique_ptr<Executable> prepare_bfloat16(const OpSpec& routine,
                                             Backend& backend);

}  // namespace tandem::internal::cpu
