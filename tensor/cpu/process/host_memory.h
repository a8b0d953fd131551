// Main memory, for tensors and for the workspaces of kernels.
#pragma once

#include "tensor/runtime/allocator.h"

namespace tandem::internal::cpu {

inline constexpr int64_t kCacheLine = 64;

// Allocations are aligned to a cache line.
Allocator& host_allocator();

// Returns temporary memory for one run of a kernel, aligned to a cache line.
Buffer take_workspace(int64_t bytes);

// For tests that put workspaces between guard pages. Null restores the
// allocator. No kernel may be running.
void set_workspace_source(Buffer (*source)(int64_t bytes));

int64_t total_host_memory();  // With swap, in bytes.

}  // namespace tandem::internal::cpu
