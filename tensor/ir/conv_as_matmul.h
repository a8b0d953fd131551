// A convolution whose one window covers the image is a linear layer.
#pragma once

#include <optional>

#include "tensor/ir/op_spec.h"

namespace tandem::internal {

// The product that computes `conv`, or either of its gradients, from the same
// three pointers, if there is one.
std::optional<OpSpec> as_matmul(const OpSpec& conv);

}  // namespace tandem::internal
