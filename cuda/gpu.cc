#include "cuda/gpu.h"

#include "cuda/api/cublas.h"
#include "cuda/api/cudnn.h"

namespace tandem::internal::cuda {

cublasHandle_t Gpu::cublas_handle() {
  const Stream::Lock lock = stream.lock();
  if (cublas_ == nullptr) {
    // With no workspace of its own, cuBLAS would allocate during a capture.
    // This much is what it asks for on Hopper.
    constexpr size_t kWorkspaceBytes = 32 << 20;
    cublasHandle_t handle = nullptr;
    CUdeviceptr workspace = 0;
    memory.with_room(
        [&] { TANDEM_CALL(libraries.cublas, cublasCreate, &handle); });
    memory.with_room([&] {
      TANDEM_CALL(libraries.driver, cuMemAlloc, &workspace, kWorkspaceBytes);
    });
    // In this order, because setting the stream resets the workspace.
    TANDEM_CALL(libraries.cublas, cublasSetStream, handle, stream.handle());
    TANDEM_CALL(libraries.cublas, cublasSetWorkspace, handle,
                pointer_to(workspace), kWorkspaceBytes);
    cublas_ = handle;
  }
  return cublas_;
}

cudnnHandle_t Gpu::cudnn_handle() {
  const Stream::Lock lock = stream.lock();
  if (cudnn_ == nullptr) {
    cudnnHandle_t handle = nullptr;
    memory.with_room(
        [&] { TANDEM_CALL(libraries.cudnn, cudnnCreate, &handle); });
    TANDEM_CALL(libraries.cudnn, cudnnSetStream, handle, stream.handle());
    cudnn_ = handle;
  }
  return cudnn_;
}

}  // namespace tandem::internal::cuda
