// The CPU's routines. See matmul/ and conv/ for products not in bfloat16.
#pragma once

#include <memory>

#include "tensor/runtime/backend.h"

namespace tandem::internal::cpu {

std::unique_ptr<Executable> prepare_argsort(const OpSpec& spec);
std::unique_ptr<Executable> prepare_attention(const OpSpec& spec);
std::unique_ptr<Executable> prepare_attention_grad(const OpSpec& spec);
std::unique_ptr<Executable> prepare_extremum(const OpSpec& spec);
// kGather, kScatterAdd, kPutRows and kCheckRange.
std::unique_ptr<Executable> prepare_indexing(const OpSpec& spec);
// kPoolSelect and kPoolScatter.
std::unique_ptr<Executable> prepare_pool(const OpSpec& spec);
std::unique_ptr<Executable> prepare_resample(const OpSpec& spec);
std::unique_ptr<Executable> prepare_scan(const OpSpec& spec);

// Whether the processor has AVX-512 BF16 or AMX. ONEDNN_MAX_CPU_ISA hides them.
bool has_bfloat16_instructions();

// A matmul or convolution on those instructions, by oneDNN. Declines float16,
// the shapes that oneDNN gets wrong, and those on which Tandem's float32 code
// is faster.
std::unique_ptr<Executable> prepare_bfloat16(const OpSpec& routine,
                                             Backend& backend);

}  // namespace tandem::internal::cpu
