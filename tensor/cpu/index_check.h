// The kCheckIndices routine.
#pragma once

#include <memory>

#include "tensor/backend.h"

namespace tandem::internal::cpu {

std::unique_ptr<Executable> prepare_index_check(const Call& call);

}  // namespace tandem::internal::cpu
