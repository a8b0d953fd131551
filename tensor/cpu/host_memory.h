// Main memory, for tensors and for the workspaces of kernels.
#pragma once

#include "tensor/allocator.h"

namespace tandem::internal::cpu {

// Its blocks start on a cache line.
Allocator& host_allocator();

int64_t total_host_memory();  // With swap, in bytes.

}  // namespace tandem::internal::cpu
