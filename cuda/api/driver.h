// The part of the CUDA driver that Tandem calls.
#pragma once

#include <cuda.h>

#include "cuda/api/table.h"

// clang-format off
#define TANDEM_DRIVER_FUNCTIONS(F) \
  F(cuCtxSetCurrent) F(cuDeviceGet) F(cuDeviceGetAttribute) \
  F(cuDeviceGetCount) F(cuDeviceGetName) F(cuDevicePrimaryCtxRetain) \
  F(cuDeviceTotalMem) F(cuDriverGetVersion) F(cuEventCreate) F(cuEventQuery) \
  F(cuEventDestroy) F(cuEventRecord) F(cuEventSynchronize) F(cuGetErrorName) \
  F(cuGraphAddChildGraphNode) F(cuGraphAddKernelNode) F(cuGraphCreate) \
  F(cuGraphDestroy) F(cuGraphExecChildGraphNodeSetParams) \
  F(cuGraphExecDestroy) F(cuGraphExecKernelNodeSetParams) \
  F(cuGraphInstantiateWithFlags) F(cuGraphLaunch) F(cuInit) F(cuLaunchKernel) \
  F(cuMemAlloc) F(cuMemFree) F(cuMemFreeHost) F(cuMemGetInfo) \
  F(cuMemHostAlloc) F(cuMemcpyDtoDAsync) F(cuMemcpyDtoHAsync) \
  F(cuMemcpyHtoDAsync) F(cuMemsetD8Async) F(cuModuleGetFunction) \
  F(cuModuleLoadData) F(cuModuleUnload) \
  F(cuStreamBeginCapture) F(cuStreamCreate) F(cuStreamEndCapture) \
  F(cuStreamSynchronize) F(cuStreamWaitEvent)
// clang-format on

namespace tandem::internal::cuda {

struct Driver {
  void check(CUresult status, const char* call) const;

  TANDEM_DRIVER_FUNCTIONS(TANDEM_TABLE_ENTRY)
};

// Buffers hold device addresses as pointers, which the host never follows.
inline CUdeviceptr address_of(const void* pointer) {
  return reinterpret_cast<CUdeviceptr>(pointer);
}
inline void* pointer_to(CUdeviceptr address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace tandem::internal::cuda
