// Launches one of attention's kernels. Use it with the stream locked.
#pragma once

#include <cstdint>
#include <string_view>

#include "cuda/runtime/gpu.h"

namespace tandem::internal::cuda {

// A function of cuda/device that gives each row a warp (attention_rows.h).
class RowKernel {
 public:
  // `arguments` is the type of the function's parameter.
  RowKernel(Gpu& gpu, std::string_view source, std::string_view function,
            std::string_view arguments);

  // `arguments` lack their last field, which is `rows`.
  void submit(KernelArguments arguments, int64_t rows,
              Footprint footprint) const;

 private:
  Stream& stream_;
  LazyFunction function_;
};

}  // namespace tandem::internal::cuda
