#include "cuda/runtime/gpu.h"

#include "cuda/api/cublas.h"
#include "cuda/api/cudnn.h"
#include "tensor/fail.h"

namespace tandem::internal::cuda {

cublasHandle_t Gpu::cublas_handle() {
  const Stream::Lock lock = stream.lock();
  if (cublas_ == nullptr) {
    cublasHandle_t handle = nullptr;
    memory.with_room(
        [&] { TANDEM_CALL(libraries.cublas, cublasCreate, &handle); });
    TANDEM_CALL(libraries.cublas, cublasSetStream, handle, stream.handle());
    cublas_ = handle;
  }
  return cublas_;
}

std::span<std::byte> Gpu::next_cublas_workspace() {
  // What cuBLAS's manual asks for, on Hopper and before it.
  const size_t bytes = (stream.properties().architecture >= 90 ? 32 : 4) << 20;
  const Stream::Lock lock = stream.lock();
  void*& workspace = workspaces_[workspace_turns_++ % workspaces_.size()];
  if (workspace == nullptr) {
    memory.with_room([&] {
      workspace = stream.allocate(static_cast<int64_t>(bytes));
      if (workspace == nullptr) {
        fail_as<OutOfMemoryError>("out of memory: cannot allocate ", bytes,
                                  " bytes for cuBLAS");
      }
    });
  }
  return {static_cast<std::byte*>(workspace), bytes};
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
