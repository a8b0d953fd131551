#include "autograd/function.h"

#include "autograd/tape/function_node.h"
#include "tensor/fail.h"

namespace tandem {
namespace {

using internal::fail;

template <class T>
T& element(const char* method, std::span<T> all, size_t index) {
  if (index >= all.size()) {
    fail("FunctionContext::", method, ": index ", index,
         " is out of range, as there are ", all.size());
  }
  return all[index];
}

}  // namespace

internal::FunctionNode& FunctionContext::node() const {
  if (node_ == nullptr) {
    fail("FunctionContext: only the backward can read what the forward saves");
  }
  return *node_;
}

Tensor FunctionContext::saved(size_t index) const {
  return node().unpack(index);
}

TensorOrScalar FunctionContext::scalar(size_t index) const {
  return element("scalar", node().scalars(), index);
}

int64_t FunctionContext::constant(size_t index) const {
  return element("constant", constants(), index);
}

std::span<const int64_t> FunctionContext::constants() const {
  return node().constants;
}

const Tensor& FunctionContext::grad(size_t output) const {
  return element("grad", grads_, output);
}

bool FunctionContext::needs_input_grad(size_t index) const {
  return element("needs_input_grad", wanted_, index);
}

const Shape& FunctionContext::input_shape(size_t index) const {
  const auto& edge = element("input_shape", std::span(node().inputs), index);
  if (!edge) {
    fail(node().name, ": input ", index,
         " needs no gradient, so its shape was not kept");
  }
  return edge.node->results[edge.index].layout->shape;
}

TensorList internal::call_function(const char* name,
                                   std::span<const Tensor> inputs,
                                   TensorList (*call)(void*, FunctionContext&),
                                   void* forward, BackwardFunction backward,
                                   FunctionOptions options) {
  if (backward == nullptr) {
    fail(name, ": a custom function needs a backward");
  }
  TensorList outputs;
  if (FunctionNode* node = FunctionNode::forward(
          name, inputs,
          [&](FunctionContext& context) { return call(forward, context); },
          outputs)) {
    node->rule = backward;
    node->code = options.pure ? reinterpret_cast<intptr_t>(backward) : 0;
    node->materializes_grads = options.materialize_grads;
  }
  return outputs;
}

Tensors internal::call_function(std::string name, const Tensors& inputs,
                                const ForwardOfLists& forward,
                                BackwardOfLists backward, intptr_t code,
                                FunctionOptions options) {
  if (name.empty() || !forward || !backward) {
    fail("custom_function: needs a name, a forward and a backward");
  }
  if (options.pure && code == 0) {
    fail(name,
         ": a pure backward must be a function, or a lambda that captures "
         "nothing. Give it what it needs with the context's "
         "save_for_backward(), save_scalars() and save_constants()");
  }
  const auto call = [&](FunctionContext& context) {
    const Tensors returned = forward(context, inputs);
    return TensorList(returned.begin(), returned.end());
  };
  TensorList outputs;
  if (FunctionNode* node = FunctionNode::forward(NodeName(std::move(name)),
                                                 inputs, call, outputs)) {
    node->closure = std::move(backward);
    node->code = options.pure ? code : 0;
    node->materializes_grads = options.materialize_grads;
  }
  return {outputs.begin(), outputs.end()};
}

Tensor with_zero_curvature(Tensor result) {
  if (const auto& history = internal::impl(result).history) {
    history.node->has_zero_curvature = true;
  }
  return result;
}

}  // namespace tandem
