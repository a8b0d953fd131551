// The part of cuDNN 9 that Tandem calls: its backend API.
#pragma once

#include <cudnn.h>

#include "cuda/api/table.h"

// clang-format off
#define TANDEM_CUDNN_FUNCTIONS(F) \
  F(cudnnBackendCreateDescriptor) F(cudnnBackendDestroyDescriptor) \
  F(cudnnBackendExecute) F(cudnnBackendFinalize) F(cudnnBackendGetAttribute) \
  F(cudnnBackendSetAttribute) F(cudnnCreate) F(cudnnGetCudartVersion) \
  F(cudnnGetErrorString) F(cudnnGetLastErrorString) F(cudnnGetVersion) \
  F(cudnnSetStream)
// clang-format on

namespace tandem::internal::cuda {

struct Cudnn {
  void check(cudnnStatus_t status, const char* call) const;

  TANDEM_CUDNN_FUNCTIONS(TANDEM_TABLE_ENTRY)
};

}  // namespace tandem::internal::cuda
