// Runs a program on one thread, one block at a time. An instruction costs one
// call for hundreds of values, and intermediate results never leave the
// first-level cache, so this comes close to generated code without needing a
// C++ compiler at run time.
#pragma once

#include <cstddef>
#include <cstdint>

#include "tensor/cpu/kernel/program.h"

namespace tandem::internal::cpu {

// Most programs' scratch fits on the stack. None is kept between runs: a
// thread's variables are destroyed before the last destructor that may run ops.
inline constexpr int64_t kStackScratch = 32 << 10;

// The memory that one run works on.
struct Frame {
  void* const* pointers;  // The kernel's.
  std::byte* scratch;     // On a cache line, with its `partials` set.
  // The steps of the outermost loop that the pointers have been moved past.
  int64_t skipped = 0;
};

// `blocking` is the program's own, or that shortened. Nothing here throws, so
// no output is ever left half written.
void interpret(const Program& program, const Blocking& blocking,
               const BlockRange& range, const Frame& frame);

// Runs all blocks, and finishes the reductions. `scratch` has room for the
// program's `partial_bytes` as well.
void interpret_all(const Program& program, void* const* pointers,
                   std::byte* scratch);

}  // namespace tandem::internal::cpu
