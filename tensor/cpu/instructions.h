// The processor's instructions for bfloat16. ONEDNN_MAX_CPU_ISA hides them.
#pragma once

namespace tandem::internal::cpu {

bool has_bfloat16_instructions();  // AVX-512 BF16.
bool has_amx();

}  // namespace tandem::internal::cpu
