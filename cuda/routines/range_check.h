// Checks of labels, indices and probabilities. By itself, one reads its values
// on the host and so waits. In a queue it is a kernel that sets the queue's
// flag.
#pragma once

#include <memory>

#include "cuda/runtime/gpu.h"
#include "tensor/runtime/backend.h"

namespace tandem::internal::cuda {

std::unique_ptr<Executable> prepare_range_check(Gpu& gpu, const OpSpec& spec);

std::unique_ptr<CheckQueue> make_flag_queue(Gpu& gpu);

}  // namespace tandem::internal::cuda
