// Estimates what a kernel moves and computes, by interpreting a few of its
// blocks on memory that is all zeros.
//
// Each block moves the distinct bytes that it reads, plus those that it writes.
// The blocks of a shared launch work on different operands, so the sample is
// refined until it has found where each kind of block starts. An operand that
// many blocks read, such as a bias, stays in the cache and counts once.
//
// All indices are 0 here, so a gather or scatter moves one row of its table.
#pragma once

#include "tests/cuda/emulator/emulator.h"
#include "tests/cuda/emulator/modules.h"

namespace tandem::internal::cuda::emulator {

CountedLaunch estimate(const KernelCall& call);

}  // namespace tandem::internal::cuda::emulator
