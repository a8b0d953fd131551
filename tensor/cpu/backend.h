// The CPU back end.
#pragma once

#include "tensor/runtime/backend.h"

namespace tandem::internal::cpu {

Backend& backend();

extern const DeviceLimits kLimits;

// The number of threads for ops that the calling thread runs.
int thread_count();
void set_thread_count(int count);

}  // namespace tandem::internal::cpu
