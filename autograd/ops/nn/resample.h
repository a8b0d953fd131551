// Padding and interpolation: the routine kResample, and its composite.
#pragma once

#include <cstdint>
#include <vector>

#include "autograd/function.h"
#include "autograd/tensor.h"
#include "tensor/ir/op.h"

namespace tandem::internal {

struct ResampledDim {
  int64_t dim;
  ResampledAxis axis;
};

// `dims` are in descending order. The result's dimensions lie in memory in the
// same order as those of `x`, so a channels-last image stays so.
Tensor resample(const char* name, const Tensor& x, Resampling mode,
                const std::vector<ResampledDim>& dims, double fill = 0);

// The routine itself, on [outer, height, width, inner].
Tensor resample_planes(const char* name, const Tensor& x,
                       const ResampleAttributes& attributes);

TensorList resample_gradient(const FunctionContext& context);

}  // namespace tandem::internal
