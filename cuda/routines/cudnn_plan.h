// Finds cuDNN's engines for a graph of operations, and runs them.
#pragma once

#include <cstdint>
#include <span>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "cuda/routines/cudnn_descriptor.h"

namespace tandem::internal::cuda {

// Operations on tensors. When a plan runs, each tensor's identifier is paired
// with its address.
struct CudnnGraph {
  // Of the device pointer at `position` in CudnnPlan::enqueue's operands.
  static int64_t operand_identifier(size_t position) {
    return 1 + static_cast<int64_t>(position);
  }
  static int64_t constant_identifier(size_t position) {
    return 100 + static_cast<int64_t>(position);
  }

  std::vector<Descriptor> operations;
  std::vector<float> constants;  // The tensors that are passed by value.
  int64_t operand_bytes = 0;
};

// The GPU to plan for: a handle, or, with none at hand, device properties.
using CudnnTarget = std::variant<cudnnHandle_t, Descriptor>;

// An engine that is ready to run one graph.
class CudnnPlan {
 public:
  // Hands over plans, the most promising first, until `wants_more` says no. It
  // leaves out an engine unless `allows` accepts all of its numerical notes.
  static void search(
      const Cudnn& cudnn, const CudnnTarget& target, const CudnnGraph& graph,
      absl::FunctionRef<bool(cudnnBackendNumericalNote_t)> allows,
      absl::FunctionRef<bool(const CudnnPlan&)> wants_more);

  int64_t workspace_bytes() const { return workspace_bytes_; }

  // An operand that the graph lacks is null.
  void enqueue(cudnnHandle_t handle, std::span<void* const> operands,
               void* workspace) const;

 private:
  CudnnPlan(const Cudnn& cudnn, Descriptor plan, std::vector<float> constants);

  const Cudnn* cudnn_;
  Descriptor plan_;
  std::vector<float> constants_;
  int64_t workspace_bytes_ = 0;
};

}  // namespace tandem::internal::cuda
