// Where gradients end up: in the `grad()` of a leaf.
#pragma once

#include "autograd/tape/node.h"
#include "autograd/tape/tensor_impl.h"

namespace tandem::internal {

// The node that ends the tape for a leaf, like PyTorch's AccumulateGrad.
std::shared_ptr<Node> make_leaf_node(const Tensor& leaf);

// Tells a leaf's node that replace_data() has given the leaf other elements.
void note_replaced_data(Node& leaf_node);

// As in PyTorch, an op that saved such a leaf then reads the new elements.
void follow_replaced_data(Node::Saved& saved);

// Whether nothing else can see the tensor's memory.
bool is_unshared(const Tensor& tensor);

// Adds to `self.grad`, taking over the gradient's memory if nothing shares it.
void accumulate_grad(TensorImpl& self, Tensor gradient);

// `self.grad`, unless a compiled call failed before it computed that. The
// tensor's mutex must be held.
const Tensor& arrived_grad(TensorImpl& self);

}  // namespace tandem::internal
