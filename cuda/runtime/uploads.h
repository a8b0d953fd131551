// Copies from the host to a GPU, which never wait for the GPU's work. When one
// returns, the host's memory is free to change. Thread-safe.
//
// The device reads only *pinned* memory by itself. So ordinary memory is first
// copied to a pinned buffer, which the device reads in the stream's order.
// Pinned memory needs no such copy, and goes up beside the work that is queued,
// on a second stream. That work may still use the destination, so the bytes
// land in a buffer on the device, and move on from there in the stream's order.
#pragma once

#include <cstdint>
#include <deque>

#include "cuda/runtime/stream.h"
#include "tensor/runtime/allocator.h"

namespace tandem::internal::cuda {

// Pinned memory, for all GPUs. `stream` has the context that makes it.
MemorySource pinned_source(Stream& stream);

class Uploads {
 public:
  explicit Uploads(Stream& stream);

  void upload(const void* host, void* device, int64_t bytes);

 private:
  // Buffers that are filled front to back, and in turn. Each is used again once
  // the stream has read it.
  class Ring {
   public:
    Ring(Stream& stream, std::function<void*(int64_t)> allocate)
        : stream_(stream), allocate_(std::move(allocate)) {}

    // Null if there is no memory for even one buffer.
    std::byte* take(int64_t bytes);
    // Follows the work that reads what was taken last.
    void note_read();

   private:
    struct Part {
      std::byte* data = nullptr;
      int64_t used = 0;
      CUevent read = nullptr;
    };

    Stream& stream_;
    std::function<void*(int64_t)> allocate_;
    std::deque<Part> parts_;  // The one being filled is last.
  };

  void upload_in_order(const void* host, CUdeviceptr device, int64_t bytes);
  bool upload_beside(const void* pinned, CUdeviceptr device, int64_t bytes);

  Stream& stream_;
  const Driver& driver_;
  Ring staging_;  // On the host.
  Ring landing_;  // On the device.
  CUstream second_stream_ = nullptr;
};

}  // namespace tandem::internal::cuda
