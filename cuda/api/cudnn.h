// The part of cuDNN 9 that Tandem calls: its backend API.
#pragma once

#include <cudnn.h>

#include "cuda/api/table.h"

#define TANDEM_CUDNN_FUNCTIONS(F)                                            \
  F(cudnnBackendCreateDescriptor)                                            \
  F(cudnnBackendDestroyDescriptor)                                           \
  F(cudnnBackendExecute)                                                     \
  F(cudnnBackendFinalize)                                                    \
  F(cudnnBackendGetAttribute)                                                \
  F(cudnnBackendSetAttribute) F(cudnnCreate) F(cudnnGetErrorString)          \
      F(cudnnGetLastErrorString) F(cudnnGetCudartVersion) F(cudnnGetVersion) \
          F(cudnnSetStream)

namespace tandem::internal::cuda {

struct Cudnn {
  void check(cudnnStatus_t status, const char* call) const;

  TANDEM_CUDNN_FUNCTIONS(TANDEM_TABLE_ENTRY)
};

}  // namespace tandem::internal::cuda
