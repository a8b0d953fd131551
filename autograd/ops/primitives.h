// The primitives on tensors: each computes its array, and puts a node on the
// tape if an input requires a gradient.
#pragma once

#include <initializer_list>

#include "absl/functional/function_ref.h"
#include "autograd/gradient_rules.h"
#include "autograd/tensor.h"
#include "tensor/core/op_call.h"
#include "tensor/ir/op_spec.h"
#include "tensor/ops/ops.h"

namespace tandem::internal {

// The operand points to the tensor's array, so it must not outlive `value`.
Operand to_operand(const char* op, const TensorOrScalar& value);

Tensor pointwise(Op op, std::initializer_list<TensorOrScalar> inputs);

// `shape` is the input's, with some sizes set to 1.
Tensor reduce(Op op, const Tensor& input, const Shape& shape);

// Undoes a broadcast from `shape`.
Tensor sum_to(const Tensor& input, const Shape& shape);

// [M, K] by [K, N], or [B, M, K] by [B, K, N].
Tensor matrix_product(const Tensor& a, const Tensor& b);

// A convolution or pooling primitive. Errors on the tape will call it `name`.
Tensor conv_or_pool(const char* name, Op op, const Tensor& a, const Tensor& b,
                    const Window& window, const Shape& shape);

// kGather or kScatterAdd, with indices that have been checked.
Tensor gather_or_scatter(const char* name, Op op, const Tensor& values,
                         const Tensor& indices, const Shape& shape);

// Runs a routine with any number of inputs and outputs. `composite` computes
// the same from other ops, and runs in its place if the back end declines, if
// an operand is empty, or if a gradient is needed and the op has no rule.
TensorList run_routine(const char* name, Op op, const TensorList& inputs,
                       std::initializer_list<ResultType> results,
                       const Attributes& attributes,
                       absl::FunctionRef<TensorList()> composite);

// As in PyTorch, a 0-d tensor on the CPU may meet a tensor on any device. This
// returns it on that device, and anything else as it is.
TensorOrScalar bring_to(Device device, const TensorOrScalar& value);

}  // namespace tandem::internal
