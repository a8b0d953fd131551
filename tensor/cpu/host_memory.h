// Main memory, for tensors and for the workspaces of kernels.
#pragma once

#include "tensor/allocator.h"

namespace tandem::internal::cpu {

inline constexpr int64_t kCacheLine = 64;

// Its blocks start on a cache line.
Allocator& host_allocator();

int64_t total_host_memory();  // With swap, in bytes.

}  // namespace tandem::internal::cpu
