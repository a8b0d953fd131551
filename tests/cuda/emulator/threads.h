// Runs a kernel's grid on the calling thread.
#pragma once

#include "tests/cuda/emulator/modules.h"
#include "tests/cuda/emulator/shim.h"

namespace tandem::internal::cuda::emulator {

bool is_reversed();

void run_grid(Module& module, Coordinates grid, Coordinates block,
              const void* arguments);

}  // namespace tandem::internal::cuda::emulator
