#include "cuda/runtime/memory.h"

namespace tandem::internal::cuda {

// Freeing a block waits for the device and costs the graphs, so the cache has
// no bound but the device's memory.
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
                 stream.properties().memory),
      uploads_(stream) {}

void Memory::upload(const void* host, void* device, int64_t bytes) {
  uploads_.upload(host, device, bytes);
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

}  // namespace tandem::internal::cuda
