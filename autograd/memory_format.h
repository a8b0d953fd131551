// The order of a tensor's dimensions in memory, as PyTorch names it. Tandem's
// convolutions choose their own, so a format changes only strides().
#pragma once

#include "autograd/tensor.h"

namespace tandem {

enum class MemoryFormat {
  kContiguous,
  kChannelsLast,    // Of [N, C, H, W].
  kChannelsLast3d,  // Of [N, C, D, H, W].
};

bool is_contiguous(const Tensor& x,
                   MemoryFormat format = MemoryFormat::kContiguous);

// `x` if it is in that format, or else a copy that is.
Tensor contiguous(const Tensor& x, MemoryFormat format);

}  // namespace tandem
