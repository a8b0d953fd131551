#include "nn/optim/clipping.h"

#include <algorithm>

#include "autograd/factories.h"
#include "autograd/grad_mode.h"
#include "autograd/ops.h"
#include "autograd/precision.h"
#include "compiler/fusion.h"
#include "compiler/run/run_pure.h"
#include "tensor/fail.h"

namespace tandem::nn::utils {
namespace {

std::vector<Tensor> gradients_of(const char* op,
                                 const std::vector<Tensor>& parameters,
                                 double limit) {
  if (!(limit >= 0)) {
    internal::fail(op, ": the limit must not be negative, but is ", limit);
  }
  std::vector<Tensor> gradients;
  for (const Tensor& parameter : parameters) {
    if (Tensor gradient = parameter.grad();
        gradient.defined() && gradient.numel() > 0) {
      gradients.push_back(std::move(gradient));
    }
  }
  return gradients;
}

// As in PyTorch, the norm of one number is its magnitude, which cannot
// overflow. `norm` refuses a bad p.
Tensor norm_of(const Tensor& x, double p) {
  return x.numel() == 1 && p >= 1 ? x.abs().reshape({}) : x.norm(p);
}

void add_squares(const Tensor& total, const Tensor& gradient) {
  total.add_(widened(gradient).square().sum());
}

void scale(const Tensor& gradient, const Tensor& factor) {
  gradient.mul_(factor);
}

Tensor total_norm(const std::vector<Tensor>& gradients, double p) {
  const Tensor& first = gradients[0];
  const auto is_like_first = [&](const Tensor& gradient) {
    return gradient.dtype() == first.dtype() &&
           gradient.device() == first.device();
  };
  // The usual case takes one root, and is spliced into a compiled step.
  if (p == 2 && gradients.size() > 1 &&
      std::ranges::all_of(gradients, is_like_first)) {
    const Tensor squares = zeros({}, {widened(first.dtype()), first.device()});
    for (const Tensor& gradient : gradients) {
      internal::run_pure(add_squares, squares, gradient);
    }
    return squares.sqrt().to(first.dtype());
  }
  std::vector<Tensor> norms;
  norms.reserve(gradients.size());
  for (const Tensor& gradient : gradients) {
    norms.push_back(norm_of(gradient, p).to(first.device()));
  }
  return norm_of(stack(norms), p);
}

}  // namespace

Tensor clip_grad_norm_(const std::vector<Tensor>& parameters, double max_norm,
                       double norm_type) {
  const std::vector<Tensor> gradients =
      gradients_of("clip_grad_norm_", parameters, max_norm);
  Tensor total;
  fused([&] {
    total = get_total_norm(gradients, norm_type);
    clip_grads_with_norm_(parameters, max_norm, total);
  });
  return total;
}

Tensor get_total_norm(const std::vector<Tensor>& tensors, double norm_type) {
  const NoGradGuard no_grad;
  std::vector<Tensor> filled = tensors;
  std::erase_if(filled, [](const Tensor& x) { return x.numel() == 0; });
  Tensor total;
  fused([&] {
    total = filled.empty() ? zeros({}) : total_norm(filled, norm_type);
  });
  return total;
}

void clip_grads_with_norm_(const std::vector<Tensor>& parameters,
                           double max_norm, const Tensor& total_norm) {
  const NoGradGuard no_grad;
  fused([&] {
    const Tensor factor = (max_norm / (total_norm + 1e-6)).clamp({}, 1);
    for (const Tensor& gradient :
         gradients_of("clip_grads_with_norm_", parameters, max_norm)) {
      internal::run_pure(scale, gradient, factor.to(gradient.device()));
    }
  });
}

void clip_grad_value_(const std::vector<Tensor>& parameters, double limit) {
  const NoGradGuard no_grad;
  fused([&] {
    for (const Tensor& gradient :
         gradients_of("clip_grad_value_", parameters, limit)) {
      gradient.clamp_(-limit, limit);
    }
  });
}

}  // namespace tandem::nn::utils
