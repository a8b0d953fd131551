// Arithmetic on shapes and parameters that several distributions need.
#pragma once

#include <optional>
#include <utility>

#include "autograd/tensor.h"

namespace tandem::internal {

// The shape that both broadcast to, if there is one.
std::optional<Shape> common_shape(const Shape& a, const Shape& b);

// x.expand(shape), or x itself if it has that shape, which spares the tape a
// node.
Tensor expanded(const Tensor& x, const Shape& shape);

// Floating-point tensors of one shape. A number takes the type and the device
// of the other, if that is a tensor.
std::pair<Tensor, Tensor> broadcast_parameters(const char* name,
                                               const TensorOrScalar& a,
                                               const TensorOrScalar& b);

// The shape of floating-point vectors [..., N], without the N. Throws a
// DataError if there is no such dimension.
Shape batch_of_vectors(const char* name, const Tensor& x);

// Uniform samples that are neither 0 nor 1, on the device of `like` and at
// least as precise.
Tensor open_uniform(const Shape& shape, const Tensor& like);

// The sum over the last `count` dimensions, which may be none.
Tensor sum_last(const Tensor& x, int64_t count);

// The gap between 1 and the next number of x's type.
double epsilon_of(const Tensor& x);

}  // namespace tandem::internal
