// A list of launches that repeats, kept as a CUDA graph with a node for each.
// Its edges come from `Ordering`, in launch.h.
//
// The graph reserves no memory and freezes no value. A plan allocates on every
// run as it does on the CPU, and hands over the launches that it wants; nodes
// that differ from last time, in a scalar or an address, are updated.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/btree_map.h"
#include "cuda/runtime/launch.h"

namespace tandem::internal::cuda {

struct GraphCounts {
  int64_t launches = 0;
  int64_t builds = 0;
  int64_t kernel_updates = 0;
  int64_t library_updates = 0;  // Each is a capture of one call.
  int64_t failures = 0;         // Builds and updates that were refused.
  std::string refusal;          // The error message of the last failure.
  // Memory blocks returned to the driver. A node may be tied to an allocation
  // and not just its address, so a free invalidates all graphs.
  int64_t frees = 0;
};

// The size of each block that the driver has given, by its address.
using Allocations = absl::btree_map<CUdeviceptr, int64_t>;

// The start of the block that `pointer` lies in, or null.
const void* block_around(const Allocations& blocks, const void* pointer);

// Use it, and destroy it, with its stream locked.
class LaunchGraph {
 public:
  LaunchGraph(const Driver& driver, CUstream stream, const Allocations& blocks,
              GraphCounts& counts)
      : driver_(driver), stream_(stream), blocks_(blocks), counts_(counts) {}
  LaunchGraph(const LaunchGraph&) = delete;
  LaunchGraph& operator=(const LaunchGraph&) = delete;
  ~LaunchGraph() { clear(); }

  // Queues all of `launches` as a graph and consumes them, or returns false and
  // queues none. It declines work that differs from the last run's, which lets
  // the libraries warm up. Without `branches`, the launches run one by one.
  bool launch(std::vector<Launch>& launches, bool branches);

  // Notes a run that was queued without the graph.
  void skip(const std::vector<Launch>& launches);

 private:
  bool prepare(const std::vector<Launch>& launches);
  void build(const std::vector<Launch>& launches);
  void update(const std::vector<Launch>& launches);
  bool keeps_order(const std::vector<Launch>& launches);
  Predecessors hazards_of(const std::vector<Launch>& launches) const;
  CUgraph capture(const LibraryLaunch& launch) const;
  void clear();

  const Driver& driver_;
  CUstream stream_;
  const Allocations& blocks_;
  GraphCounts& counts_;

  CUgraph graph_ = nullptr;  // Kept because updates refer to its nodes.
  CUgraphExec executable_ = nullptr;
  std::vector<CUgraphNode> nodes_;
  std::vector<Launch> launches_;  // The last run's.
  Ordering ordering_;
  bool branches_ = false;
  int reorderings_ = 0;  // Times that new addresses have broken the ordering.
  int64_t runs_ = 0;
  int64_t builds_ = 0;
  int64_t frees_ = 0;
};

}  // namespace tandem::internal::cuda
