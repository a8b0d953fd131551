// The max-pooling routines, kPoolSelect and kPoolScatter.
#pragma once

#include <memory>

#include "tensor/runtime/backend.h"

namespace tandem::internal::cpu {

std::unique_ptr<Executable> prepare_pool(const OpSpec& spec);

}  // namespace tandem::internal::cpu
