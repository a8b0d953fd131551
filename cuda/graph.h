// A list of launches that repeats, kept as a CUDA graph with a node for each.
//
// The graph reserves no memory and freezes no value. A plan allocates on every
// run as it does on the CPU, and hands over the launches that it wants; nodes
// that differ from last time, in a scalar or an address, are updated.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cuda/launch.h"

namespace tandem::internal::cuda {

struct GraphCounts {
  int64_t launches = 0;
  int64_t builds = 0;
  int64_t kernel_updates = 0;
  int64_t library_updates = 0;  // Each is a capture of one call.
  int64_t failures = 0;         // Builds and updates that were refused.
  std::string refusal;          // Why the last of those was.
  // Blocks given back to the driver. A node may be tied to a block and not just
  // to its address, so no graph is trusted after one.
  int64_t frees = 0;
};

// Use it, and destroy it, with its stream locked.
class Graph {
 public:
  Graph(const Driver& driver, CUstream stream, GraphCounts& counts)
      : driver_(driver), stream_(stream), counts_(counts) {}
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph() { clear(); }

  // Queues all of `launches`, which it takes, or returns false and queues none.
  // It declines work unlike the last run's, which lets the libraries warm up.
  bool launch(std::vector<Launch>& launches);

 private:
  bool prepare(const std::vector<Launch>& launches);
  void build(const std::vector<Launch>& launches);
  void update(const std::vector<Launch>& launches);
  CUgraph capture(const LibraryLaunch& launch) const;
  void clear();

  const Driver& driver_;
  CUstream stream_;
  GraphCounts& counts_;

  CUgraph graph_ = nullptr;  // Its nodes name those of the executable.
  CUgraphExec executable_ = nullptr;
  std::vector<CUgraphNode> nodes_;
  std::vector<Launch> launches_;  // The last run's.
  int64_t runs_ = 0;
  int64_t builds_ = 0;
  int64_t frees_ = 0;
};

}  // namespace tandem::internal::cuda
