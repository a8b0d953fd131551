// Runs the threads of one block: each warp in turn, as far as the next barrier.
//
// When the lanes of a warp branch apart, each group is a *path* with its own
// place in the code. The path that is furthest behind runs first, and paths
// that come to the same place merge. That is only for speed: no result depends
// on it unless the kernel has a race.
#pragma once

#include <span>

#include "tests/cuda/ptx/interpreter.h"
#include "tests/cuda/ptx/warp.h"

namespace tandem::internal::cuda::ptx {

// Throws an Error unless all threads come to the same barriers, and every lane
// that a shuffle names comes to that shuffle.
InstructionCounts schedule_block(std::span<const Instruction> code,
                                 std::span<Warp> warps, int threads);

}  // namespace tandem::internal::cuda::ptx
