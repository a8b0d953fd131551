// kMatmul by oneDNN.
#pragma once

#include <memory>

#include "tensor/cpu/onednn.h"

namespace tandem::internal::cpu {

bool suits_onednn(const OpSpec& matmul);

// `otherwise` is for when oneDNN cannot run, as `prepare_onednn` says.
std::unique_ptr<Executable> prepare_onednn_matmul(const OpSpec& matmul,
                                                  Recipe otherwise);

}  // namespace tandem::internal::cpu
