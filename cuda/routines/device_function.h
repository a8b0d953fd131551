// Launches a hand-written kernel of cuda/device.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "cuda/device/sources.h"
#include "cuda/runtime/gpu.h"
#include "tensor/runtime/backend.h"

namespace tandem::internal::cuda {

struct DeviceCall {
  std::string_view source;  // A header of cuda/device, as text.
  std::string function;
  int64_t threads;
  KernelArguments sizes;
  // The function takes an `Arguments<T, Index>`, whose fields are the pointers,
  // `threads`, and `sizes`. It reads the first `inputs` pointers, and writes
  // the rest. Both counts are by default the spec's.
  size_t pointers = 0, inputs = 0;
};

class DeviceFunction final : public Executable {
 public:
  DeviceFunction(Gpu& gpu, const OpSpec& spec, const DeviceCall& call);

  void run(std::span<void* const> pointers) const override;

 private:
  Stream& stream_;
  size_t inputs_;
  LazyFunction function_;
  KernelLaunch launch_{};
};

}  // namespace tandem::internal::cuda
