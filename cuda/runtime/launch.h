// One piece of work for a stream, as data, so that it can be compared with the
// work in a graph.
#pragma once

#include <algorithm>
#include <bit>
#include <functional>
#include <variant>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "cuda/api/driver.h"
#include "tensor/ir/op_spec.h"

namespace tandem::internal::cuda {

struct Extent {
  bool operator==(const Extent&) const = default;

  unsigned x = 1, y = 1;
};

// The memory that a launch uses. One that names none may use any.
struct Touch {
  bool operator==(const Touch&) const = default;

  const void* address;
  bool writes = false;
};
using Footprint = absl::InlinedVector<Touch, 4>;

inline Touch written(const void* address) { return {address, true}; }

// Every kernel takes one struct, whose fields are a word each.
using KernelArguments = std::vector<int64_t>;

struct KernelLaunch {
  bool operator==(const KernelLaunch&) const = default;

  CUfunction function;
  Extent grid, block;
  KernelArguments arguments;
  Footprint footprint;
};

// Work that a library queues by itself. `enqueue` may be called during capture,
// so it must neither allocate nor wait.
struct LibraryLaunch {
  enum class Kind { kCopy, kFill, kMatmul, kConv };

  bool operator==(const LibraryLaunch& other) const {
    return is_like(other) && footprint == other.footprint;
  }

  // Whether the library will pick the same kernels for both. It may look at how
  // addresses are aligned.
  bool is_like(const LibraryLaunch& other) const {
    const auto alignment = [](const Touch& touch) {
      return std::countr_zero(address_of(touch.address) | 256);
    };
    return kind == other.kind && details == other.details &&
           std::ranges::equal(footprint, other.footprint, {}, alignment,
                              alignment);
  }

  Kind kind;
  Key details;  // All that the work depends on, but for the addresses.
  Footprint footprint;
  std::function<void()> enqueue;
};

using Launch = std::variant<KernelLaunch, LibraryLaunch>;

inline const Footprint& footprint_of(const Launch& launch) {
  return std::visit([](const auto& any) -> auto& { return any.footprint; },
                    launch);
}

inline int64_t word_of(const void* pointer) {
  return reinterpret_cast<int64_t>(pointer);
}

}  // namespace tandem::internal::cuda
