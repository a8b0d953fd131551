// How much memory tensors use.
#pragma once

#include <cstdint>

#include "tensor/device.h"

namespace tandem {

// Counts tensors and the workspaces of running kernels, not the freed blocks
// that the allocator keeps for reuse.
struct MemoryStats {
  int64_t live_bytes = 0;
  int64_t peak_bytes = 0;
};

MemoryStats memory_stats(Device device = Device::cpu());

// Starts the peak afresh from what is live now.
void reset_peak_memory(Device device = Device::cpu());

}  // namespace tandem
