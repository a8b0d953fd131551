// Sums over the GPUs of several processes, through NCCL. That library is loaded
// on first use, so nothing else needs it.
#pragma once

#include <cstdint>
#include <string>

#include "tensor/device.h"
#include "tensor/dtype.h"

namespace tandem::internal::cuda {

// Its connections last as long as the process, as the GPU's context does.
class Collective {
 public:
  // One rank makes a token, and every rank joins with it.
  static std::string new_token();
  Collective(Device device, const std::string& token, int rank, int size);

  // In place, in the order of the GPU's stream. For float32 and float64.
  void sum(void* values, int64_t count, DType dtype) const;

 private:
  Device device_;
  void* communicator_ = nullptr;
};

}  // namespace tandem::internal::cuda
