// The kMatmul routine.
#pragma once

#include <memory>

#include "tensor/runtime/backend.h"

namespace tandem::internal::cpu {

std::unique_ptr<Executable> prepare_matmul(const OpSpec& spec);

}  // namespace tandem::internal::cpu
