// A GPU's context and its one stream. All work on the device is in that
// stream's order, which is why freed memory can be handed out again at once.
#pragma once

#include <cstdint>
#include <deque>
#include <exception>
#include <mutex>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "cuda/runtime/graph.h"
#include "cuda/runtime/launch.h"

namespace tandem::internal::cuda {

struct Properties {
  std::string name;
  int architecture;  // 90 for sm_90.
  int multiprocessors;
  int64_t memory;  // In bytes.
};

// Thread-safe.
class Stream {
 public:
  Stream(const Driver& driver, int index);

  // Gives this thread sole use of the stream and of the libraries' handles, and
  // makes the context current. Hold one around every call to NVIDIA's code.
  // Locks nest.
  using Lock = std::unique_lock<std::recursive_mutex>;
  [[nodiscard]] Lock lock();
  void make_current() const;  // For work on a stream of the caller's own.

  void submit(Launch launch);

  // Calls `work`, holds back what it submits, and queues that as a CUDA graph.
  // Each flush during `work` ends one *stretch*, which gets a graph of its own.
  using Graphs = std::deque<LaunchGraph>;
  void replay(Graphs& graphs, bool branches, absl::FunctionRef<void()> work);
  void destroy(Graphs& graphs) noexcept;

  // Queues whatever is held back. The caller holds a lock.
  void flush();
  void synchronize();

  // Queues `launch` at once, even during a replay, so that a failure shows now.
  void try_out(const Launch& launch);
  // Calls try_out, then repeats `launch` and returns its best time in seconds,
  // as measured inside a graph if possible.
  double time(const Launch& launch);

  // A block from the driver, or null if there is no room.
  void* allocate(int64_t bytes);
  int64_t free_bytes();  // Of the card.
  int64_t allocated_bytes();
  // Gives a block back to the driver, after the work that may use it.
  void free(void* block) noexcept;
  void free_pinned(void* block) noexcept;  // Which no work uses.

  const Driver& driver() const { return driver_; }
  CUstream handle() const { return handle_; }
  const Properties& properties() const { return properties_; }
  GraphCounts graph_counts();
  // Why a graph was refused, if one was since the last call.
  std::string take_refusal();

 private:
  void queue_held(absl::FunctionRef<void()> queue);
  void launch_stretch();
  void enqueue(const Launch& launch) const;

  const Driver& driver_;
  Properties properties_;
  CUcontext context_ = nullptr;
  CUstream handle_ = nullptr;

  std::recursive_mutex mutex_;
  Graphs* replaying_ = nullptr;
  bool branches_ = false;
  size_t stretch_ = 0;
  std::vector<Launch> held_;
  size_t queued_ = 0;  // How many of `held_` try_out has already queued.
  std::exception_ptr lost_;
  GraphCounts counts_;
  Allocations blocks_;
};

}  // namespace tandem::internal::cuda
