// Collectives over the GPUs of several processes, through NCCL. That library is
// loaded on first use, so nothing else needs it.
#pragma once

#include <cstdint>
#include <string>

#include "tensor/device.h"
#include "tensor/dtype.h"

struct CUevent_st;
struct CUstream_st;

namespace tandem::internal::cuda {

enum class Reduction { kSum, kProduct, kMax, kMin, kAvg };  // NCCL's numbers.

// The point that the GPU's own stream has been given work up to.
class Marker {
 public:
  explicit Marker(Device device);
  Marker(const Marker&) = delete;
  Marker& operator=(const Marker&) = delete;
  ~Marker();

  Device device() const { return device_; }

 private:
  friend class Collective;

  Device device_;
  CUevent_st* event_ = nullptr;
};

// An NCCL communicator, with a stream of its own so that its work overlaps the
// GPU's other work. The GPU's own stream never waits for that one, so a failed
// network cannot hang it.
//
// No method blocks, or takes the lock of the GPU's stream: a thread that holds
// that may be waiting in the driver for NCCL's work to end or be aborted.
class Collective {
 public:
  // Rank 0 makes a token, which the others get room for. All join with that.
  static std::string new_token(int rank);
  Collective(Device device, const std::string& token, int rank, int size);
  Collective(const Collective&) = delete;
  Collective& operator=(const Collective&) = delete;
  ~Collective();  // Aborts any work that is left.

  // Whether it has joined, and its work has ended. It throws if NCCL has
  // failed. The methods below need it to be idle. `call` opens error messages.
  bool is_idle(const char* call);

  void follow(const Marker& marker);  // The next collective starts after that.

  // All work in place.
  void all_reduce(const char* call, void* values, int64_t count, DType dtype,
                  Reduction reduction);
  void all_gather(const char* call, void* rows, int64_t row_bytes);
  void broadcast(const char* call, void* bytes, int64_t count, int source);

 private:
  void note_launch(int result, const char* call);

  Device device_;
  int rank_;
  void* communicator_ = nullptr;
  CUstream_st* stream_ = nullptr;
  CUevent_st* done_ = nullptr;
  bool is_launching_ = false;  // NCCL may not have queued its work yet.
};

}  // namespace tandem::internal::cuda
