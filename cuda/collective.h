// Sums over the GPUs of several processes, through NCCL. That library is loaded
// on first use, so nothing else needs it.
#pragma once

#include <cstdint>
#include <string>

#include "tensor/device.h"
#include "tensor/dtype.h"

namespace tandem::internal::cuda {

// An NCCL communicator. It is never destroyed, nor is the GPU's context.
class Collective {
 public:
  // One rank makes a token, and every rank joins with it.
  static std::string new_token();
  Collective(Device device, const std::string& token, int rank, int size);

  // An in-place all-reduce on the GPU's stream. Float32 or float64 only.
  void sum(void* values, int64_t count, DType dtype) const;

 private:
  Device device_;
  void* communicator_ = nullptr;
};

}  // namespace tandem::internal::cuda
