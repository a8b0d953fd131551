#include "cuda/runtime/uploads.h"

#include <algorithm>
#include <cstring>
#include <mutex>

#include "absl/base/no_destructor.h"
#include "tensor/fail.h"

namespace tandem::internal::cuda {
namespace {

constexpr int64_t kPartBytes = 4 << 20;
// The host waits only when it is this many parts ahead of the device.
constexpr size_t kMaxParts = 32;
// To copy less on the host is quicker than to wait for the second stream.
constexpr int64_t kMinBytesBeside = 256 << 10;

// The blocks that pinned_source() has made.
class PinnedBlocks {
 public:
  static PinnedBlocks& all() {
    static absl::NoDestructor<PinnedBlocks> instance;
    return *instance;
  }

  void add(const void* block, int64_t bytes) {
    const std::lock_guard lock(mutex_);
    blocks_.emplace(address_of(block), bytes);
  }
  void remove(const void* block) {
    const std::lock_guard lock(mutex_);
    blocks_.erase(address_of(block));
  }
  bool contain(const void* pointer) {
    const std::lock_guard lock(mutex_);
    return block_around(blocks_, pointer) != nullptr;
  }

 private:
  std::mutex mutex_;
  Allocations blocks_;
};

void* allocate_pinned(Stream& stream, int64_t bytes) {
  const Stream::Lock lock = stream.lock();
  void* block = nullptr;
  const CUresult status =
      stream.driver().cuMemHostAlloc(&block, bytes, CU_MEMHOSTALLOC_PORTABLE);
  if (status == CUDA_ERROR_OUT_OF_MEMORY) {
    return nullptr;
  }
  stream.driver().check(status, "cuMemHostAlloc");
  return block;
}

}  // namespace

MemorySource pinned_source(Stream& stream) {
  const auto allocate = [&stream](int64_t bytes) {
    void* block = allocate_pinned(stream, bytes);
    if (block != nullptr) {
      PinnedBlocks::all().add(block, bytes);
    }
    return block;
  };
  const auto free = [&stream](void* block, int64_t) {
    PinnedBlocks::all().remove(block);
    stream.free_pinned(block);
  };
  return {.allocate = allocate, .free = free, .pinned = true};
}

Uploads::Uploads(Stream& stream)
    : stream_(stream),
      driver_(stream.driver()),
      staging_(
          stream,
          [&stream](int64_t bytes) { return allocate_pinned(stream, bytes); }),
      landing_(stream,
               [&stream](int64_t bytes) { return stream.allocate(bytes); }) {}

void Uploads::upload(const void* host, void* device, int64_t bytes) {
  const bool goes_beside =
      bytes >= kMinBytesBeside && PinnedBlocks::all().contain(host);
  const Stream::Lock lock = stream_.lock();
  stream_.flush();
  for (int64_t done = 0; done < bytes; done += kPartBytes) {
    const void* from = static_cast<const std::byte*>(host) + done;
    const CUdeviceptr to = address_of(device) + done;
    const int64_t part = std::min(bytes - done, kPartBytes);
    if (!goes_beside || !upload_beside(from, to, part)) {
      upload_in_order(from, to, part);
    }
  }
}

void Uploads::upload_in_order(const void* host, CUdeviceptr device,
                              int64_t bytes) {
  std::byte* staged = staging_.take(bytes);
  if (staged == nullptr) {
    fail_as<OutOfMemoryError>("out of memory: cannot pin ", kPartBytes,
                              " bytes for a copy to the GPU");
  }
  std::memcpy(staged, host, bytes);
  TANDEM_CALL(driver_, cuMemcpyHtoDAsync, device, staged, bytes,
              stream_.handle());
  staging_.note_read();
}

bool Uploads::upload_beside(const void* pinned, CUdeviceptr device,
                            int64_t bytes) {
  const CUdeviceptr landed = address_of(landing_.take(bytes));
  if (landed == 0) {
    return false;
  }
  if (second_stream_ == nullptr) {
    TANDEM_CALL(driver_, cuStreamCreate, &second_stream_,
                CU_STREAM_NON_BLOCKING);
  }
  TANDEM_CALL(driver_, cuMemcpyHtoDAsync, landed, pinned, bytes,
              second_stream_);
  TANDEM_CALL(driver_, cuStreamSynchronize, second_stream_);
  TANDEM_CALL(driver_, cuMemcpyDtoDAsync, device, landed, bytes,
              stream_.handle());
  landing_.note_read();
  return true;
}

std::byte* Uploads::Ring::take(int64_t bytes) {
  const Driver& driver = stream_.driver();
  if (parts_.empty() || parts_.back().used + bytes > kPartBytes) {
    const bool reuses =
        parts_.size() == kMaxParts ||
        (!parts_.empty() &&
         driver.cuEventQuery(parts_.front().read) == CUDA_SUCCESS);
    Part part{
        static_cast<std::byte*>(reuses ? nullptr : allocate_(kPartBytes))};
    if (part.data != nullptr) {
      TANDEM_CALL(driver, cuEventCreate, &part.read, CU_EVENT_DISABLE_TIMING);
    } else if (parts_.empty()) {
      return nullptr;
    } else {
      TANDEM_CALL(driver, cuEventSynchronize, parts_.front().read);
      part = {parts_.front().data, 0, parts_.front().read};
      parts_.pop_front();
    }
    parts_.push_back(part);
  }
  Part& last = parts_.back();
  return last.data +
         std::exchange(last.used, last.used + (bytes + 255) / 256 * 256);
}

void Uploads::Ring::note_read() {
  TANDEM_CALL(stream_.driver(), cuEventRecord, parts_.back().read,
              stream_.handle());
}

}  // namespace tandem::internal::cuda
