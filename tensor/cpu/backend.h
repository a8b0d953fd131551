// The CPU back end.
#pragma once

#include "tensor/runtime/backend.h"

namespace tandem::internal::cpu {

Backend& backend();

void use_one_thread();  // For the work that the calling thread starts.

}  // namespace tandem::internal::cpu
