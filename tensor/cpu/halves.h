// Matmuls and convolutions in the half types.
#pragma once

#include <memory>

#include "tensor/runtime/backend.h"

namespace tandem::internal::cpu {

// Null if the product is better widened to float32.
std::unique_ptr<Executable> prepare_half_product(const OpSpec& product,
                                                 Backend& backend);

// Whether it is a bfloat16 product that runs as a gathered one, and so can take
// float32 for its second input and its result.
bool is_gathered_bfloat16(const OpSpec& product);

// A large bfloat16 product by oneDNN, which has kernels for AMX. It leaves out
// the shapes that oneDNN gets wrong.
bool suits_onednn_bfloat16(const OpSpec& product);
std::unique_ptr<Executable> prepare_onednn_bfloat16(const OpSpec& product,
                                                    Backend& backend);

}  // namespace tandem::internal::cpu
