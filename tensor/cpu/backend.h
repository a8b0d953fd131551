// The CPU back end.
#pragma once

#include "tensor/runtime/backend.h"

namespace tandem::internal::cpu {

Backend& backend();

extern const DeviceLimits kLimits;

// For the work that the calling thread starts.
int thread_count();
void set_thread_count(int count);

}  // namespace tandem::internal::cpu
