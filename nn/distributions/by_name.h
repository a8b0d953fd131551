// Distributions for a caller that keeps their parameters itself, as the Python
// package does, and makes one for each question.
#pragma once

#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "nn/distributions/distribution.h"

namespace tandem::internal {

// A distribution's kind, its parameters, and whether it validates. The kind is
// a class, such as "Normal", or else a class and the parameter that is given,
// such as "Categorical.logits". Integer parameters count as reals.
using Described = std::tuple<std::string, Tensors, bool>;

// Calls a method by its name. One that takes no tensor ignores `value`, and
// "check" does nothing. Only parameters that `are_new` are checked and
// normalised.
Tensor ask_distribution(const Described& described, const std::string& method,
                        const std::optional<Tensor>& value, bool are_new);

Tensor sample_distribution(const Described& described, const Shape& shape,
                           bool with_gradient);

Tensor divergence_of(const Described& p, const Described& q);

// Calls a method of a transform: "Affine", "Exp", "Sigmoid" or "Tanh". Only the
// first uses `loc` and `scale`.
Tensor ask_transform(const std::string& kind, const std::string& method,
                     const Tensor& x, const TensorOrScalar& loc,
                     const TensorOrScalar& scale);

// Tensors of one shape. A number takes the type and the device of the first
// floating-point tensor.
Tensors broadcast_all(const std::vector<TensorOrScalar>& values);

}  // namespace tandem::internal
