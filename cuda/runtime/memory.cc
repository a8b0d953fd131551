#include "cuda/runtime/memory.h"

#include <algorithm>
#include <cstring>

namespace tandem::internal::cuda {
namespace {

constexpr int64_t kStagingBytes = 4 << 20;
// The host waits only when it is this many buffers ahead of the device.
constexpr size_t kMaxStagingBuffers = 32;

}  // namespace

// Freeing a block waits for the device, so the cache is generous.
Memory::Memory(Stream& stream)
    : stream_(stream),
      driver_(stream.driver()),
      allocator_({[this](int64_t bytes) { return stream_.allocate(bytes); },
                  [this](void* block, int64_t) { stream_.free(block); },
                  /*on_host=*/false,
                  [this](void* block, int64_t bytes) {
                    if (poisoning_) {
                      fill(block, 0xff, bytes);
                    }
                  }},
                 stream.properties().memory / 2) {}

void Memory::upload(const void* host, void* device, int64_t bytes) {
  const Stream::Lock lock = stream_.lock();
  stream_.flush();
  for (int64_t done = 0; done < bytes; done += kStagingBytes) {
    const int64_t part = std::min(bytes - done, kStagingBytes);
    StagingBuffer& buffer = staging_with_room(part);
    std::byte* staged = buffer.data + buffer.used;
    buffer.used += (part + 255) / 256 * 256;
    std::memcpy(staged, static_cast<const std::byte*>(host) + done, part);
    TANDEM_CALL(driver_, cuMemcpyHtoDAsync, address_of(device) + done, staged,
                part, stream_.handle());
    TANDEM_CALL(driver_, cuEventRecord, buffer.read, stream_.handle());
  }
}

void Memory::copy(const void* from, void* to, int64_t bytes) {
  stream_.submit(LibraryLaunch{
      LibraryLaunch::Kind::kCopy, {bytes}, {{from}, written(to)}, [=, this] {
        TANDEM_CALL(driver_, cuMemcpyDtoDAsync, address_of(to),
                    address_of(from), bytes, stream_.handle());
      }});
}

void Memory::download(const void* device, void* host, int64_t bytes) {
  const Stream::Lock lock = stream_.lock();
  stream_.flush();
  TANDEM_CALL(driver_, cuMemcpyDtoHAsync, host, address_of(device), bytes,
              stream_.handle());
  stream_.synchronize();
}

void Memory::fill(void* device, uint8_t byte, int64_t bytes) {
  stream_.submit(LibraryLaunch{
      LibraryLaunch::Kind::kFill, {byte, bytes}, {written(device)}, [=, this] {
        TANDEM_CALL(driver_, cuMemsetD8Async, address_of(device), byte, bytes,
                    stream_.handle());
      }});
}

Memory::StagingBuffer& Memory::staging_with_room(int64_t bytes) {
  if (!staging_.empty() && staging_.back().used + bytes <= kStagingBytes) {
    return staging_.back();
  }
  StagingBuffer buffer;
  if (staging_.size() == kMaxStagingBuffers ||
      (!staging_.empty() &&
       driver_.cuEventQuery(staging_.front().read) == CUDA_SUCCESS)) {
    TANDEM_CALL(driver_, cuEventSynchronize, staging_.front().read);
    buffer = {staging_.front().data, 0, staging_.front().read};
    staging_.pop_front();
  } else {
    void* pinned = nullptr;
    TANDEM_CALL(driver_, cuMemHostAlloc, &pinned, kStagingBytes, 0);
    buffer.data = static_cast<std::byte*>(pinned);
    TANDEM_CALL(driver_, cuEventCreate, &buffer.read, CU_EVENT_DISABLE_TIMING);
  }
  return staging_.emplace_back(buffer);
}

}  // namespace tandem::internal::cuda
