// The part of cuBLAS that Tandem calls.
#pragma once

#include <cublas_v2.h>

#include "cuda/api/table.h"

// clang-format off
#define TANDEM_CUBLAS_FUNCTIONS(F) \
  F(cublasCreate) F(cublasDgemm) F(cublasDgemmStridedBatched) \
  F(cublasGetStatusName) F(cublasGetVersion) F(cublasSetMathMode) \
  F(cublasSetStream) F(cublasSetWorkspace) F(cublasSgemm) \
  F(cublasSgemmStridedBatched)
// clang-format on

namespace tandem::internal::cuda {

struct Cublas {
  void check(cublasStatus_t status, const char* call) const;

  TANDEM_CUBLAS_FUNCTIONS(TANDEM_TABLE_ENTRY)
};

}  // namespace tandem::internal::cuda
