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
#define TANDEM_CUBLAS_OVERLOADS(F) F(cublasGemmEx) F(cublasGemmStridedBatchedEx)
// clang-format on

namespace tandem::internal::cuda {

struct Cublas {
  void check(cublasStatus_t status, const char* call) const;

  TANDEM_CUBLAS_FUNCTIONS(TANDEM_TABLE_ENTRY)

  // The header overloads these two, so their types are written out.
  // NOLINTBEGIN(google-runtime-int, readability-identifier-naming)
  cublasStatus_t (*cublasGemmEx)(cublasHandle_t, cublasOperation_t,
                                 cublasOperation_t, int, int, int, const void*,
                                 const void*, cudaDataType, int, const void*,
                                 cudaDataType, int, const void*, void*,
                                 cudaDataType, int, cublasComputeType_t,
                                 cublasGemmAlgo_t);
  cublasStatus_t (*cublasGemmStridedBatchedEx)(
      cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
      const void*, const void*, cudaDataType, int, long long, const void*,
      cudaDataType, int, long long, const void*, void*, cudaDataType, int,
      long long, int, cublasComputeType_t, cublasGemmAlgo_t);
  // NOLINTEND(google-runtime-int, readability-identifier-naming)
};

}  // namespace tandem::internal::cuda
