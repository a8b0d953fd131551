// Runs a function of cuda/device, whose arguments are a pointer for each
// operand and workspace, the number of threads, and `sizes`.
#pragma once

#include <string_view>

#include "cuda/runtime/gpu.h"
#include "tensor/runtime/backend.h"

namespace tandem::internal::cuda {

class Routine final : public Executable {
 public:
  Routine(Gpu& gpu, const OpSpec& spec, std::string_view source,
          std::string_view function, int64_t threads,
          const KernelArguments& sizes, size_t workspaces = 0);

  void run(std::span<void* const> operands) const override;

 private:
  Stream& stream_;
  size_t inputs_;
  Function function_;
  KernelLaunch launch_{};
};

}  // namespace tandem::internal::cuda
