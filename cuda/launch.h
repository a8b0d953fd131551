// One piece of work for a stream, as data, so that it can be compared with the
// work in a graph.
#pragma once

#include <functional>
#include <variant>

#include "cuda/api/driver.h"
#include "tensor/call.h"

namespace tandem::internal::cuda {

struct Extent {
  bool operator==(const Extent&) const = default;

  unsigned x = 1, y = 1;
};

// Every kernel takes one struct, whose fields are a word each.
struct KernelLaunch {
  bool operator==(const KernelLaunch&) const = default;

  CUfunction function;
  Extent grid, block;
  Words arguments;
};

// Work that a library queues by itself. `enqueue` may be called during capture,
// so it must neither allocate nor wait.
struct LibraryLaunch {
  bool operator==(const LibraryLaunch& other) const {
    return kind == other.kind && identity == other.identity;
  }

  enum class Kind { kCopy, kFill, kMatmul, kConv } kind;
  Words identity;  // Everything that the work depends on.
  std::function<void()> enqueue;
};

using Launch = std::variant<KernelLaunch, LibraryLaunch>;

inline int64_t word_of(const void* pointer) {
  return reinterpret_cast<int64_t>(pointer);
}

}  // namespace tandem::internal::cuda
