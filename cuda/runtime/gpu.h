// Everything that belongs to one GPU. It lasts as long as the process.
#pragma once

#include <array>
#include <cstddef>
#include <span>

#include "cuda/api/libraries.h"
#include "cuda/runtime/functions.h"
#include "cuda/runtime/memory.h"
#include "cuda/runtime/stream.h"

struct cublasContext;
struct cudnnContext;

namespace tandem::internal::cuda {

class Gpu {
 public:
  Gpu(const Libraries& libraries, int index)
      : libraries(libraries),
        stream(libraries.driver, index),
        memory(stream),
        functions(stream, memory, libraries.nvrtc) {}

  // Each is made on first use, and bound to the stream.
  cublasContext* cublas_handle();
  cudnnContext* cudnn_handle();

  // Without a workspace, cuBLAS would allocate during graph capture. Matmuls
  // that share one cannot overlap, so a few are handed out round-robin.
  std::span<std::byte> next_cublas_workspace();

  const Libraries& libraries;
  Stream stream;
  Memory memory;
  Functions functions;

 private:
  cublasContext* cublas_ = nullptr;
  cudnnContext* cudnn_ = nullptr;
  std::array<void*, 4> workspaces_{};
  size_t workspace_turns_ = 0;
};

}  // namespace tandem::internal::cuda
