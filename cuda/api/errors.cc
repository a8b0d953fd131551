// Turns each library's status into an Error.
#include <array>

#include "cuda/api/cublas.h"
#include "cuda/api/cudnn.h"
#include "cuda/api/driver.h"
#include "cuda/api/nvrtc.h"
#include "tensor/fail.h"

namespace tandem::internal::cuda {

void Driver::check(CUresult status, const char* call) const {
  if (status != CUDA_SUCCESS) {
    const char* name = nullptr;
    cuGetErrorName(status, &name);
    fail("CUDA: ", call, " failed with ", name != nullptr ? name : "an error",
         " (", static_cast<int>(status), ")");
  }
}

void Nvrtc::check(nvrtcResult status, const char* call) const {
  if (status != NVRTC_SUCCESS) {
    fail("NVRTC: ", call, " failed with ", nvrtcGetErrorString(status));
  }
}

void Cublas::check(cublasStatus_t status, const char* call) const {
  if (status != CUBLAS_STATUS_SUCCESS) {
    fail("cuBLAS: ", call, " failed with ", cublasGetStatusName(status));
  }
}

void Cudnn::check(cudnnStatus_t status, const char* call) const {
  if (status != CUDNN_STATUS_SUCCESS) {
    std::array<char, 1024> detail{};
    cudnnGetLastErrorString(detail.data(), detail.size());
    fail("cuDNN: ", call, " failed with ", cudnnGetErrorString(status),
         detail[0] != '\0' ? ": " : "", detail.data());
  }
}

}  // namespace tandem::internal::cuda
