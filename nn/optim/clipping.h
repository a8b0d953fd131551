// Limits on gradients, to apply between backward() and step(). They skip
// undefined gradients, and read no value, so they break no graph.
#pragma once

#include <vector>

#include "autograd/tensor.h"

namespace tandem::nn::utils {

// Scales the gradients so that, as one vector, they have a norm of at most
// `max_norm`. Returns the norm that they had.
Tensor clip_grad_norm_(const std::vector<Tensor>& parameters, double max_norm,
                       double norm_type = 2);

// Its two halves, for a norm that more than these gradients go into.
Tensor get_total_norm(const std::vector<Tensor>& tensors, double norm_type = 2);
void clip_grads_with_norm_(const std::vector<Tensor>& parameters,
                           double max_norm, const Tensor& total_norm);

void clip_grad_value_(const std::vector<Tensor>& parameters, double limit);

}  // namespace tandem::nn::utils
