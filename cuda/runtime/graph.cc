#include "cuda/runtime/graph.h"

#include <algorithm>
#include <new>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "tensor/error.h"

namespace tandem::internal::cuda {
namespace {

// The driver copies the arguments before the call that takes these returns.
class NodeParams {
 public:
  explicit NodeParams(const KernelLaunch& launch)
      : arguments_(const_cast<int64_t*>(launch.arguments.data())) {
    params_.func = launch.function;
    params_.gridDimX = launch.grid.x;
    params_.gridDimY = launch.grid.y;
    params_.blockDimX = launch.block.x;
    params_.blockDimY = launch.block.y;
    params_.gridDimZ = params_.blockDimZ = 1;
    params_.kernelParams = &arguments_;
  }
  NodeParams(const NodeParams&) = delete;

  const CUDA_KERNEL_NODE_PARAMS* get() const { return &params_; }

 private:
  void* arguments_;
  CUDA_KERNEL_NODE_PARAMS params_{};
};

// Whether a node built for `a` can be updated to `b`. If a library's node
// changed kernels, the driver would keep the old cluster shape. Tandem's own
// kernels have no clusters.
bool are_alike(const Launch& a, const Launch& b) {
  const auto* library = std::get_if<LibraryLaunch>(&a);
  return a.index() == b.index() &&
         (library == nullptr || library->is_like(std::get<LibraryLaunch>(b)));
}

}  // namespace

const void* block_around(const Allocations& blocks, const void* pointer) {
  const CUdeviceptr address = address_of(pointer);
  const auto block = std::make_reverse_iterator(blocks.upper_bound(address));
  return block != blocks.rend() && address < block->first + block->second
             ? pointer_to(block->first)
             : nullptr;
}

bool LaunchGraph::launch(std::vector<Launch>& launches, bool branches) {
  ++runs_;
  if (std::exchange(branches_, branches) != branches) {
    clear();
  }
  const bool repeats = frees_ == counts_.frees &&
                       std::ranges::equal(launches, launches_, are_alike);
  if (!repeats || !prepare(launches)) {
    skip(launches);
    return false;
  }
  launches_ = std::exchange(launches, {});
  TANDEM_CALL(driver_, cuGraphLaunch, executable_, stream_);
  ++counts_.launches;
  return true;
}

void LaunchGraph::skip(const std::vector<Launch>& launches) {
  clear();
  try {
    launches_ = launches;
  } catch (const std::bad_alloc&) {
    launches_.clear();
  }
  frees_ = counts_.frees;
}

bool LaunchGraph::prepare(const std::vector<Launch>& launches) try {
  const auto succeeds = [&](auto change) {
    try {
      (this->*change)(launches);
      return true;
    } catch (const Error& error) {
      // Nothing has run. If the fault is real, plain launches will report it.
      ++counts_.failures;
      counts_.refusal = error.what();
      return false;
    }
  };
  if (executable_ != nullptr && keeps_order(launches) &&
      succeeds(&LaunchGraph::update)) {
    return true;
  }
  // Limit rebuilds: one costs as much time as many replays save.
  if (builds_ >= 4 + runs_ / 64) {
    return false;
  }
  ++builds_;
  return succeeds(&LaunchGraph::build);
} catch (const std::bad_alloc&) {
  return false;  // Plain launches need no more memory.
}

void LaunchGraph::build(const std::vector<Launch>& launches) {
  clear();
  TANDEM_CALL(driver_, cuGraphCreate, &graph_, 0);
  // One lane is valid for any addresses, so use it if they keep changing.
  ordering_ = Ordering(hazards_of(launches),
                       branches_ && reorderings_ < 2 ? Ordering::kMaxLanes : 1);
  for (const Launch& launch : launches) {
    std::vector<CUgraphNode> before;
    for (int earlier : ordering_.edges()[nodes_.size()]) {
      before.push_back(nodes_[earlier]);
    }
    const CUgraphNode* previous = before.data();
    const size_t count = before.size();
    CUgraphNode node = nullptr;
    if (const auto* kernel = std::get_if<KernelLaunch>(&launch)) {
      TANDEM_CALL(driver_, cuGraphAddKernelNode, &node, graph_, previous, count,
                  NodeParams(*kernel).get());
    } else {
      CUgraph child = capture(std::get<LibraryLaunch>(launch));
      const absl::Cleanup destroy = [&] { driver_.cuGraphDestroy(child); };
      TANDEM_CALL(driver_, cuGraphAddChildGraphNode, &node, graph_, previous,
                  count, child);
    }
    nodes_.push_back(node);
  }
  TANDEM_CALL(driver_, cuGraphInstantiateWithFlags, &executable_, graph_, 0);
  ++counts_.builds;
}

// An update does not affect the launches of the graph that are queued already.
void LaunchGraph::update(const std::vector<Launch>& launches) {
  for (size_t i = 0; i < launches.size(); ++i) {
    if (launches[i] == launches_[i]) {
      continue;
    }
    if (const auto* kernel = std::get_if<KernelLaunch>(&launches[i])) {
      TANDEM_CALL(driver_, cuGraphExecKernelNodeSetParams, executable_,
                  nodes_[i], NodeParams(*kernel).get());
      ++counts_.kernel_updates;
    } else {
      CUgraph child = capture(std::get<LibraryLaunch>(launches[i]));
      const absl::Cleanup destroy = [&] { driver_.cuGraphDestroy(child); };
      TANDEM_CALL(driver_, cuGraphExecChildGraphNodeSetParams, executable_,
                  nodes_[i], child);
      ++counts_.library_updates;
    }
  }
}

bool LaunchGraph::keeps_order(const std::vector<Launch>& launches) {
  const bool keeps =
      std::ranges::equal(launches, launches_, {}, footprint_of, footprint_of) ||
      ordering_.implies(hazards_of(launches));
  reorderings_ += keeps ? 0 : 1;
  return keeps;
}

// Tensors that the allocator has cut from one of the driver's blocks count as
// one, and so does all memory that this stream did not allocate.
Predecessors LaunchGraph::hazards_of(
    const std::vector<Launch>& launches) const {
  return find_hazards(launches, [&](const void* pointer) {
    return block_around(blocks_, pointer);
  });
}

CUgraph LaunchGraph::capture(const LibraryLaunch& launch) const {
  // The global mode would forbid other threads to allocate meanwhile.
  TANDEM_CALL(driver_, cuStreamBeginCapture, stream_,
              CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  CUgraph graph = nullptr;
  try {
    launch.enqueue();
  } catch (...) {
    if (driver_.cuStreamEndCapture(stream_, &graph) == CUDA_SUCCESS) {
      driver_.cuGraphDestroy(graph);
    }
    throw;
  }
  TANDEM_CALL(driver_, cuStreamEndCapture, stream_, &graph);
  return graph;
}

// The driver keeps an executable until its queued launches have finished.
void LaunchGraph::clear() {
  if (executable_ != nullptr) {
    driver_.cuGraphExecDestroy(std::exchange(executable_, nullptr));
  }
  if (graph_ != nullptr) {
    driver_.cuGraphDestroy(std::exchange(graph_, nullptr));
  }
  nodes_.clear();
}

}  // namespace tandem::internal::cuda
