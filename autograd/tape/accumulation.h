// Where gradients end up: in the `grad()` of a leaf.
#pragma once

#include "autograd/tape/node.h"
#include "autograd/tape/tensor_impl.h"

namespace tandem::internal {

// The node that ends the tape for a leaf, like PyTorch's AccumulateGrad.
std::shared_ptr<Node> make_leaf_node(const Tensor& leaf);

// Whether nothing else can see the tensor's memory.
bool is_unshared(const Tensor& tensor);

// Adds to `self.grad`, taking over the gradient's memory if nothing shares it.
void accumulate_grad(TensorImpl& self, Tensor gradient);

// `self.grad`, unless a compiled call failed before it computed that. The
// tensor's mutex must be held.
const Tensor& arrived_grad(TensorImpl& self);

}  // namespace tandem::internal
