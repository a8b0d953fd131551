// Runs a program on one thread, one block at a time. An instruction costs one
// call for hundreds of values, and intermediate results never leave the
// first-level cache, so this comes close to generated code without needing a
// C++ compiler at run time.
#pragma once

#include <cstddef>
#include <cstdint>

#include "tensor/cpu/kernel/program.h"

namespace tandem::internal::cpu {

// Scratch up to this many bytes goes on the stack. None is kept in a
// thread_local, which is destroyed before static destructors that may run ops.
inline constexpr int64_t kStackBytes = 32 << 10;

// The memory that one run works on.
struct Frame {
  void* const* pointers;  // The kernel's inputs, then its outputs.
  std::byte* scratch;     // Cache-line aligned, with `Program::partials` set.
  // How many iterations of the outermost loop `pointers` are already past.
  int64_t skipped = 0;
};

// `blocking` is `program.blocking`, or a `shortened` copy of it. Nothing here
// throws, so no output is ever left half written.
void interpret(const Program& program, const Blocking& blocking,
               const BlockRange& range, const Frame& frame);

// Runs all blocks, and finishes the reductions. `scratch` has room for the
// program's `partial_bytes` as well.
void interpret_all(const Program& program, void* const* pointers,
                   std::byte* scratch);

}  // namespace tandem::internal::cpu
