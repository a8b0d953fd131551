// Gradients as return values.
#pragma once

#include <vector>

#include "autograd/tensor.h"

namespace tandem {

struct GradOptions {
  // One for each output. Those of one element may be undefined or left out.
  std::vector<Tensor> grad_outputs;
  bool retain_graph = false;
  bool create_graph = false;  // Implies retain_graph.
};

// The gradient of `outputs` with respect to each input, which may be any tensor
// that requires grad. It is undefined for one that no output depends on. Only
// the ops between them run and are freed, and no leaf's grad() changes.
std::vector<Tensor> grad(const std::vector<Tensor>& outputs,
                         const std::vector<Tensor>& inputs,
                         const GradOptions& options = {});

namespace autograd {

struct BackwardOptions {
  std::vector<Tensor> grad_tensors;  // As GradOptions::grad_outputs.
  bool retain_graph = false;
  bool create_graph = false;
  // If any are given, only their grad() changes.
  std::vector<Tensor> inputs;
};

// One backward pass from several tensors, as from their sum.
void backward(const std::vector<Tensor>& tensors,
              const BackwardOptions& options = {});

}  // namespace autograd
}  // namespace tandem
