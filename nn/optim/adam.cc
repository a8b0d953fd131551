#include "nn/optim/adam.h"

#include <cmath>

#include "autograd/ops.h"
#include "compiler/run/run_pure.h"
#include "nn/optim/update_each.h"

namespace tandem::optim {
namespace {

// `largest` is undefined without amsgrad.
void adam_kernel(const Tensor& parameter, const Tensor& gradient,
                 const Tensor& mean, const Tensor& mean_square,
                 const Tensor& largest, bool decays, Scalar weight_decay,
                 Scalar rest1, Scalar beta2, Scalar rest2, Scalar eps,
                 Scalar step) {
  const Tensor g = decays ? gradient + parameter * weight_decay : gradient;
  mean.lerp_(g, rest1);
  // Scaling comes before squaring, which a huge gradient might not survive.
  mean_square.mul_(beta2).add_(g * rest2 * g);
  const Tensor scale = largest.defined()
                           ? largest.copy_(maximum(largest, mean_square))
                           : mean_square;
  parameter.add_(mean / (scale.sqrt() + eps) * step);
}

void shrink(const Tensor& parameter, Scalar factor) { parameter.mul_(factor); }

AdamOptions decoupled(const AdamWOptions& o) {
  return {o.lr, o.betas, o.eps, o.weight_decay, o.amsgrad, true, o.maximize};
}

}  // namespace

void adam(std::span<const Tensor> params, std::span<const Tensor> grads,
          std::span<Tensor> exp_avgs, std::span<Tensor> exp_avg_sqs,
          std::span<Tensor> max_exp_avg_sqs, std::span<int64_t> state_steps,
          const AdamOptions& options) {
  const auto [beta1, beta2] = options.betas;
  const bool decouples = options.decoupled_weight_decay;
  const double l2_decay = decouples ? 0 : options.weight_decay;
  internal::update_each(
      decouples ? "adamw" : "adam", params, grads,
      {{"exp_avgs", exp_avgs},
       {"exp_avg_sqs", exp_avg_sqs},
       {"max_exp_avg_sqs", max_exp_avg_sqs, options.amsgrad}},
      state_steps, options.maximize, [&](const internal::ParameterUpdate& u) {
        if (decouples && options.weight_decay != 0) {
          internal::run_pure(shrink, u.parameter,
                             1 - options.lr * options.weight_decay);
        }
        // Both averages start at zero, and these undo that bias.
        const double rate = options.lr / (1 - std::pow(beta1, u.step));
        const double root = std::sqrt(1 - std::pow(beta2, u.step));
        internal::run_pure(adam_kernel, u.parameter, u.gradient, *u.state[0],
                           *u.state[1], *u.state[2], l2_decay != 0, l2_decay,
                           1 - beta1, beta2, 1 - beta2, options.eps * root,
                           -rate * root);
      });
}

void adamw(std::span<const Tensor> params, std::span<const Tensor> grads,
           std::span<Tensor> exp_avgs, std::span<Tensor> exp_avg_sqs,
           std::span<Tensor> max_exp_avg_sqs, std::span<int64_t> state_steps,
           const AdamWOptions& options) {
  adam(params, grads, exp_avgs, exp_avg_sqs, max_exp_avg_sqs, state_steps,
       decoupled(options));
}

// As in PyTorch, AdamW's decay stays decoupled after it loads a state of Adam.
Adam::Adam(Parameters parameters, const AdamOptions& options, bool is_adamw)
    : Optimizer(is_adamw ? "AdamW" : "Adam", std::move(parameters),
                {{"lr", options.lr},
                 {"betas.0", options.betas.first, Option::kBelowOne},
                 {"betas.1", options.betas.second, Option::kBelowOne},
                 {"eps", options.eps},
                 {"weight_decay", options.weight_decay},
                 {"amsgrad", options.amsgrad ? 1.0 : 0.0, Option::kFlag},
                 {"decoupled_weight_decay",
                  options.decoupled_weight_decay ? 1.0 : 0.0, Option::kFlag},
                 {"maximize", options.maximize ? 1.0 : 0.0, Option::kFlag}},
                {{"exp_avg"}, {"exp_avg_sq"}, {"max_exp_avg_sq", "amsgrad"}},
                [is_adamw](const Update& u) {
                  const auto& o = u.options;
                  adam(u.params, u.grads, u.average(0), u.average(1),
                       u.average(2), u.state_steps,
                       {o[0],
                        {o[1], o[2]},
                        o[3],
                        o[4],
                        o[5] != 0,
                        o[6] != 0 || is_adamw,
                        o[7] != 0});
                }) {}

AdamW::AdamW(Parameters parameters, const AdamWOptions& options)
    : Adam(std::move(parameters), decoupled(options), /*is_adamw=*/true) {}

}  // namespace tandem::optim
