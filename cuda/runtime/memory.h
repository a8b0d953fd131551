// A GPU's memory, and the copies to, from and within it. Thread-safe.
#pragma once

#include <atomic>
#include <cstdint>

#include "cuda/runtime/stream.h"
#include "cuda/runtime/uploads.h"
#include "tensor/error.h"
#include "tensor/runtime/allocator.h"

namespace tandem::internal::cuda {

class Memory {
 public:
  explicit Memory(Stream& stream);

  Allocator& allocator() { return allocator_; }

  // Only a download waits for the device.
  void upload(const void* host, void* device, int64_t bytes);
  void copy(const void* from, void* to, int64_t bytes);
  void download(const void* device, void* host, int64_t bytes);
  void fill(void* device, uint8_t byte, int64_t bytes);

  // For tests: fills each block with NaNs when it is handed out.
  void set_poisoning(bool poisoning) { poisoning_ = poisoning; }

  // Calls `make`, in which the driver or a library allocates device memory. If
  // that throws, empties the allocator's cache and tries once more.
  template <class Make>
  void with_room(Make make) {
    try {
      make();
    } catch (const Error&) {
      allocator_.empty_cache();
      make();
    }
  }

 private:
  Stream& stream_;
  const Driver& driver_;
  Allocator allocator_;
  Uploads uploads_;
  std::atomic<bool> poisoning_ = false;
};

}  // namespace tandem::internal::cuda
