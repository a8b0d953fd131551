// Chooses and runs a cuDNN engine for a convolution or one of its gradients.
#pragma once

#include <array>
#include <cstdint>
#include <variant>

#include "absl/functional/function_ref.h"
#include "cuda/routines/descriptor.h"
#include "tensor/ir/op_spec.h"

namespace tandem::internal::cuda {

// What the choice depends on, beside the call.
struct ConvDemands {
  int64_t alignment = 16;  // In bytes, of all three operands.
  bool allow_tf32 = true;
  bool deterministic = false;
  int contenders = 1;  // How many engines that run are compared.
};

// The GPU to plan for: a handle, or, with none at hand, device properties.
using ConvTarget = std::variant<cudnnHandle_t, Descriptor>;

class ConvPlan {
 public:
  // Runs a plan and returns its cost, or throws `Error` if it cannot be run.
  using Trial = absl::FunctionRef<double(const ConvPlan&)>;

  // Of the first engines that cuDNN's heuristics offer, the demands allow and
  // `trial` can run, takes the cheapest.
  static ConvPlan choose(const Cudnn& cudnn, const ConvTarget& target,
                         const OpSpec& spec, const ConvDemands& demands,
                         Trial trial);

  int64_t workspace_bytes() const { return workspace_bytes_; }

  // `operands` are the call's two inputs and its output.
  void enqueue(cudnnHandle_t handle, const std::array<void*, 3>& operands,
               void* workspace) const;

 private:
  ConvPlan(const Cudnn& cudnn, Descriptor plan);

  const Cudnn* cudnn_;
  Descriptor plan_;
  int64_t workspace_bytes_;
};

}  // namespace tandem::internal::cuda
