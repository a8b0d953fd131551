// Main memory, for tensors and for the workspaces of kernels.
#pragma once

#include "tensor/allocator.h"

namespace tandem::internal::cpu {

// Its blocks start on a cache line.
Allocator& host_allocator();

}  // namespace tandem::internal::cpu
