// Plans a convolution, or one of its gradients, with cuDNN.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "cuda/routines/cudnn_plan.h"
#include "tensor/ir/op_spec.h"

namespace tandem::internal::cuda {

// What the choice of an engine depends on, besides the OpSpec.
struct ConvDemands {
  int64_t alignment = 16;  // In bytes, of all three operands.
  bool allow_tf32 = true;
  bool deterministic = false;
  int contenders = 1;  // How many working engines to compare.
};

// Runs a plan and returns its cost, or throws `Error` if it cannot be run.
using ConvTrial = absl::FunctionRef<double(const CudnnPlan&)>;

// Returns the cheapest of the first `demands.contenders` engines, in the order
// of cuDNN's heuristics, that meet `demands` and that `trial` can run. The
// plan's operands are the call's two inputs and its output.
CudnnPlan plan_conv(const Cudnn& cudnn, const CudnnTarget& target,
                    const OpSpec& spec, const ConvDemands& demands,
                    ConvTrial trial);

}  // namespace tandem::internal::cuda
