#include "cuda/runtime/stream.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <span>
#include <utility>

#include "absl/cleanup/cleanup.h"

namespace tandem::internal::cuda {
namespace {

Properties properties_of(const Driver& driver, CUdevice device) {
  const auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    TANDEM_CALL(driver, cuDeviceGetAttribute, &value, which, device);
    return value;
  };
  std::array<char, 256> name{};
  TANDEM_CALL(driver, cuDeviceGetName, name.data(), name.size() - 1, device);
  size_t memory = 0;
  TANDEM_CALL(driver, cuDeviceTotalMem, &memory, device);
  return {name.data(),
          attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) * 10 +
              attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
          attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
          static_cast<int64_t>(memory)};
}

}  // namespace

Stream::Stream(const Driver& driver, int index) : driver_(driver) {
  CUdevice device = 0;
  TANDEM_CALL(driver_, cuDeviceGet, &device, index);
  properties_ = properties_of(driver_, device);
  // cuBLAS and cuDNN work in the primary context.
  TANDEM_CALL(driver_, cuDevicePrimaryCtxRetain, &context_, device);
  const Lock locked = lock();
  TANDEM_CALL(driver_, cuStreamCreate, &handle_, CU_STREAM_NON_BLOCKING);
}

Stream::Lock Stream::lock() {
  Lock locked(mutex_);
  make_current();
  return locked;
}

void Stream::make_current() const {
  TANDEM_CALL(driver_, cuCtxSetCurrent, context_);
}

void Stream::submit(Launch launch) {
  const Lock locked = lock();
  if (replaying_ != nullptr) {
    held_.push_back(std::move(launch));
  } else {
    enqueue(launch);
  }
}

// The lock is held throughout. So if another thread is handed memory that a
// held-back launch uses, its own work on it still comes later.
void Stream::replay(Graphs& graphs, bool branches,
                    absl::FunctionRef<void()> work) {
  const Lock locked = lock();
  if (graphs.empty()) {  // Allocate now, while a failure loses no work.
    graphs.emplace_back(driver_, handle_, blocks_, counts_);
  }
  replaying_ = &graphs;
  branches_ = branches;
  stretch_ = 0;
  const absl::Cleanup stop = [&] {
    replaying_ = nullptr;
    held_.clear();
    queued_ = 0;
    lost_ = nullptr;
  };
  work();
  flush();
}

// The driver may have shut down, if the process is ending.
void Stream::destroy(Graphs& graphs) noexcept {
  const Lock locked(mutex_);
  driver_.cuCtxSetCurrent(context_);
  graphs.clear();
}

// If queueing held-back work throws, its outputs stay unwritten. So every later
// attempt in this replay rethrows the same error.
void Stream::queue_held(absl::FunctionRef<void()> queue) {
  if (lost_) {
    std::rethrow_exception(lost_);
  }
  try {
    queue();
  } catch (...) {
    lost_ = std::current_exception();
    throw;
  }
}

void Stream::flush() {
  queue_held([this] { launch_stretch(); });
}

void Stream::launch_stretch() {
  if (held_.empty()) {
    return;
  }
  std::vector<Launch> launches = std::exchange(held_, {});
  if (stretch_ == replaying_->size()) {
    replaying_->emplace_back(driver_, handle_, blocks_, counts_);
  }
  LaunchGraph& graph = (*replaying_)[stretch_++];
  const size_t queued = std::exchange(queued_, 0);
  // A graph of one launch would save nothing.
  if (queued > 0 || launches.size() == 1) {
    graph.skip(launches);
  } else if (graph.launch(launches, branches_)) {
    return;
  }
  for (const Launch& launch : std::span(launches).subspan(queued)) {
    enqueue(launch);
  }
}

// Earlier launches stay in `held_`, so that this run's list matches the next's.
void Stream::try_out(const Launch& launch) {
  const Lock locked = lock();
  queue_held([this] {
    for (; queued_ < held_.size(); ++queued_) {
      enqueue(held_[queued_]);
    }
  });
  enqueue(launch);
}

// Plain launches of a small kernel would measure only the host.
double Stream::time(const Launch& launch) {
  using Clock = std::chrono::steady_clock;
  const auto seconds_for = [&](auto queue) {
    TANDEM_CALL(driver_, cuStreamSynchronize, handle_);
    const Clock::time_point start = Clock::now();
    queue();
    TANDEM_CALL(driver_, cuStreamSynchronize, handle_);
    return std::chrono::duration<double>(Clock::now() - start).count();
  };
  const Lock locked = lock();
  try_out(launch);
  double best = seconds_for([&] { enqueue(launch); });
  const std::vector<Launch> repeats(
      static_cast<size_t>(std::clamp(1e-3 / best, 1.0, 10.0)), launch);
  GraphCounts counts;
  LaunchGraph graph(driver_, handle_, blocks_, counts);
  graph.skip(repeats);
  for (int round = 0; round < 4; ++round) {
    std::vector<Launch> launches = repeats;
    bool ran = false;
    const double seconds =
        seconds_for([&] { ran = graph.launch(launches, /*branches=*/false); });
    if (ran) {
      best = std::min(best, seconds / static_cast<double>(repeats.size()));
    }
  }
  return best;
}

void Stream::synchronize() {
  const Lock locked = lock();
  flush();
  TANDEM_CALL(driver_, cuStreamSynchronize, handle_);
}

int64_t Stream::free_bytes() {
  const Lock locked = lock();
  size_t free = 0, total = 0;
  TANDEM_CALL(driver_, cuMemGetInfo, &free, &total);
  return static_cast<int64_t>(free);
}

int64_t Stream::allocated_bytes() {
  const Lock locked = lock();
  int64_t total = 0;
  for (const auto& [address, bytes] : blocks_) {
    total += static_cast<int64_t>(bytes);
  }
  return total;
}

void* Stream::allocate(int64_t bytes) {
  const Lock locked = lock();
  CUdeviceptr address = 0;
  const CUresult status = driver_.cuMemAlloc(&address, bytes);
  if (status == CUDA_ERROR_OUT_OF_MEMORY) {
    return nullptr;
  }
  driver_.check(status, "cuMemAlloc");
  blocks_.emplace(address, bytes);
  return pointer_to(address);
}

// Destructors call this, so it cannot throw. If held-back work is lost, the
// replay reports that; if the device has failed, its next use does.
void Stream::free(void* block) noexcept {
  const Lock locked(mutex_);
  try {
    synchronize();
  } catch (...) {
    lost_ = replaying_ != nullptr ? std::current_exception() : nullptr;
    driver_.cuStreamSynchronize(handle_);
  }
  driver_.cuMemFree(address_of(block));
  blocks_.erase(address_of(block));
  ++counts_.frees;
}

void Stream::free_pinned(void* block) noexcept {
  const Lock locked(mutex_);
  driver_.cuCtxSetCurrent(context_);
  driver_.cuMemFreeHost(block);
}

GraphCounts Stream::graph_counts() {
  const Lock locked(mutex_);
  return counts_;
}

std::string Stream::take_refusal() {
  const Lock locked(mutex_);
  return std::exchange(counts_.refusal, "");
}

void Stream::enqueue(const Launch& launch) const {
  if (const auto* kernel = std::get_if<KernelLaunch>(&launch)) {
    void* arguments = const_cast<int64_t*>(kernel->arguments.data());
    TANDEM_CALL(driver_, cuLaunchKernel, kernel->function, kernel->grid.x,
                kernel->grid.y, 1, kernel->block.x, kernel->block.y, 1,
                /*sharedMemBytes=*/0, handle_, &arguments, nullptr);
  } else {
    std::get<LibraryLaunch>(launch).enqueue();
  }
}

}  // namespace tandem::internal::cuda
