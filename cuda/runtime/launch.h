// One piece of work for a stream, as data, so that it can be compared with the
// work in a graph.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <span>
#include <variant>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "cuda/api/driver.h"
#include "tensor/ir/op_spec.h"

namespace tandem::internal::cuda {

struct Extent {
  bool operator==(const Extent&) const = default;

  unsigned x = 1, y = 1;
};

// One buffer that a launch uses. A launch with an empty Footprint may use any.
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
  enum class Kind { kCopy, kFill, kMatmul, kCudnn };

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

// Dependencies between a graph's launches.
//
// A small kernel leaves most of a GPU idle, and a chain of them spends its time
// between kernels. So a graph keeps only the order that memory demands, and the
// rest overlap: a layer's two gradients, or the updates of all the parameters.

// For each launch, the indices of the earlier launches that it must wait for.
using Predecessors = std::vector<absl::InlinedVector<int, 4>>;

// A read waits for the last write to its memory block; a write also waits for
// the reads since then. `block_of` names the block that an address lies in.
Predecessors find_hazards(std::span<const Launch> launches,
                          absl::FunctionRef<const void*(const void*)> block_of);

// Assigns launches to a few *lanes*, each serial like a CUDA stream, with edges
// between them. A launch's ancestors are then one number per lane (a vector
// clock), so all of this takes linear time.
class Ordering {
 public:
  static constexpr int kMaxLanes = 32;

  Ordering() = default;
  Ordering(const Predecessors& hazards, int lanes);

  // The graph's edges. They imply every hazard, and few are redundant.
  const Predecessors& edges() const { return edges_; }

  // Whether the edges also cover `hazards`, from a run with other addresses.
  bool implies(const Predecessors& hazards) const;

 private:
  // For each lane, its last launch that is this one or an ancestor, or -1.
  using Clock = std::array<int, kMaxLanes>;

  bool follows(int later, int earlier) const {
    return clocks_[later][lanes_[earlier]] >= earlier;
  }
  void add_edge(int later, int earlier);

  Predecessors edges_;
  std::vector<int> lanes_;
  std::vector<Clock> clocks_;
};

}  // namespace tandem::internal::cuda
