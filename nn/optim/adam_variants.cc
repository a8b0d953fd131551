#include "nn/optim/adam_variants.h"

#include <cmath>

#include "autograd/ops.h"
#include "compiler/run/run_pure.h"
#include "nn/optim/update_each.h"
#include "tensor/fail.h"

namespace tandem::optim {
namespace {

void adamax_kernel(const Tensor& parameter, const Tensor& gradient,
                   const Tensor& mean, const Tensor& largest, bool decays,
                   Scalar weight_decay, Scalar rest1, Scalar beta2, Scalar eps,
                   Scalar step) {
  const Tensor g = decays ? gradient + parameter * weight_decay : gradient;
  mean.lerp_(g, rest1);
  largest.copy_(maximum(largest * beta2, g.abs() + eps));
  parameter.add_(mean / largest * step);
}

// Applies the weight decay, updates both averages, and returns the gradient.
// `decay` multiplies the parameter: in place if it `shrinks`.
Tensor track_moments(const Tensor& parameter, const Tensor& gradient,
                     const Tensor& mean, const Tensor& mean_square, bool decays,
                     bool shrinks, Scalar decay, Scalar rest1, Scalar beta2,
                     Scalar rest2) {
  Tensor g = decays && !shrinks ? gradient + parameter * decay : gradient;
  if (decays && shrinks) {
    parameter.mul_(decay);
  }
  mean.lerp_(g, rest1);
  mean_square.mul_(beta2).add_(g * rest2 * g);
  return g;
}

template <class Options>
double decay_multiplier(const Options& o) {
  return o.decoupled_weight_decay ? 1 - o.lr * o.weight_decay : o.weight_decay;
}

void nadam_kernel(const Tensor& parameter, const Tensor& gradient,
                  const Tensor& mean, const Tensor& mean_square,
                  const Tensor& mu_product, bool decays, bool shrinks,
                  Scalar decay, Scalar rest1, Scalar beta2, Scalar rest2,
                  Scalar eps, Scalar mu, Scalar rest_mu, Scalar next_mu,
                  Scalar step) {
  const Tensor g = track_moments(parameter, gradient, mean, mean_square, decays,
                                 shrinks, decay, rest1, beta2, rest2);
  mu_product.mul_(mu);
  const Tensor direction = g * rest_mu / (1 - mu_product) +
                           mean * next_mu / (1 - mu_product * next_mu);
  parameter.add_(direction / (mean_square.sqrt() + eps) * step);
}

void radam_kernel(const Tensor& parameter, const Tensor& gradient,
                  const Tensor& mean, const Tensor& mean_square, bool decays,
                  bool shrinks, bool adapts, Scalar decay, Scalar rest1,
                  Scalar beta2, Scalar rest2, Scalar eps, Scalar step) {
  track_moments(parameter, gradient, mean, mean_square, decays, shrinks, decay,
                rest1, beta2, rest2);
  parameter.add_((adapts ? mean / (mean_square.sqrt() + eps) : mean) * step);
}

// The options that all three have, followed by `own`.
template <class Options>
std::vector<internal::OptimizerOption> variant_options(
    const Options& o, std::initializer_list<internal::OptimizerOption> own) {
  using Option = internal::OptimizerOption;
  std::vector<Option> all{{"lr", o.lr},
                          {"betas.0", o.betas.first, Option::kBelowOne},
                          {"betas.1", o.betas.second, Option::kBelowOne},
                          {"eps", o.eps},
                          {"weight_decay", o.weight_decay},
                          {"maximize", o.maximize ? 1.0 : 0.0, Option::kFlag}};
  all.insert(all.end(), own);
  return all;
}

internal::OptimizerOption decoupling(bool is_on) {
  return {"decoupled_weight_decay", is_on ? 1.0 : 0.0,
          internal::OptimizerOption::kFlag};
}

}  // namespace

void adamax(std::span<const Tensor> params, std::span<const Tensor> grads,
            std::span<Tensor> exp_avgs, std::span<Tensor> exp_infs,
            std::span<int64_t> state_steps, const AdamaxOptions& options) {
  const auto [beta1, beta2] = options.betas;
  internal::update_each(
      "adamax", params, grads, {{"exp_avgs", exp_avgs}, {"exp_infs", exp_infs}},
      state_steps, options.maximize, [&](const internal::ParameterUpdate& u) {
        internal::run_pure(adamax_kernel, u.parameter, u.gradient, *u.state[0],
                           *u.state[1], options.weight_decay != 0,
                           options.weight_decay, 1 - beta1, beta2, options.eps,
                           -options.lr / (1 - std::pow(beta1, u.step)));
      });
}

Adamax::Adamax(Parameters parameters, const AdamaxOptions& options)
    : Optimizer("Adamax", std::move(parameters), variant_options(options, {}),
                {{"exp_avg"}, {"exp_inf"}}, [](const Update& u) {
                  const auto& o = u.options;
                  adamax(u.params, u.grads, u.average(0), u.average(1),
                         u.state_steps,
                         {o[0], {o[1], o[2]}, o[3], o[4], o[5] != 0});
                }) {}

void nadam(std::span<const Tensor> params, std::span<const Tensor> grads,
           std::span<Tensor> exp_avgs, std::span<Tensor> exp_avg_sqs,
           std::span<Tensor> mu_products, std::span<int64_t> state_steps,
           const NAdamOptions& options) {
  if (mu_products.size() != params.size()) {
    internal::fail("nadam: there are ", params.size(), " params but ",
                   mu_products.size(), " mu_products");
  }
  const auto [beta1, beta2] = options.betas;
  const auto mu_at = [&](int64_t step) {
    return beta1 * (1 - std::pow(0.96, step * options.momentum_decay) / 2);
  };
  internal::update_each(
      "nadam", params, grads,
      {{"exp_avgs", exp_avgs}, {"exp_avg_sqs", exp_avg_sqs}}, state_steps,
      options.maximize, [&](const internal::ParameterUpdate& u) {
        Tensor& product = mu_products[u.index];
        product = u.step == 1 || !product.defined() ? u.parameter.new_ones({})
                                                    : product.to(u.parameter);
        const double root = std::sqrt(1 - std::pow(beta2, u.step));
        const double mu = mu_at(u.step);
        internal::run_pure(nadam_kernel, u.parameter, u.gradient, *u.state[0],
                           *u.state[1], product, options.weight_decay != 0,
                           options.decoupled_weight_decay,
                           decay_multiplier(options), 1 - beta1, beta2,
                           1 - beta2, options.eps * root, mu, 1 - mu,
                           mu_at(u.step + 1), -options.lr * root);
      });
}

NAdam::NAdam(Parameters parameters, const NAdamOptions& options)
    : Optimizer(
          "NAdam", std::move(parameters),
          variant_options(options,
                          {{"momentum_decay", options.momentum_decay},
                           decoupling(options.decoupled_weight_decay)}),
          {{"exp_avg"},
           {"exp_avg_sq"},
           {.name = "mu_product", .is_one_number = true}},
          [](const Update& u) {
            const auto& o = u.options;
            nadam(u.params, u.grads, u.average(0), u.average(1), u.average(2),
                  u.state_steps,
                  {o[0], {o[1], o[2]}, o[3], o[4], o[6], o[7] != 0, o[5] != 0});
          }) {}

void radam(std::span<const Tensor> params, std::span<const Tensor> grads,
           std::span<Tensor> exp_avgs, std::span<Tensor> exp_avg_sqs,
           std::span<int64_t> state_steps, const RAdamOptions& options) {
  const auto [beta1, beta2] = options.betas;
  internal::update_each(
      "radam", params, grads,
      {{"exp_avgs", exp_avgs}, {"exp_avg_sqs", exp_avg_sqs}}, state_steps,
      options.maximize, [&](const internal::ParameterUpdate& u) {
        // The mean square is as good as a plain mean of `span` gradients.
        const double faded = std::pow(beta2, u.step);
        const double longest = 2 / (1 - beta2) - 1;
        const double span = longest - 2.0 * u.step * faded / (1 - faded);
        const bool adapts = span > 5;
        double rate = options.lr / (1 - std::pow(beta1, u.step));
        if (adapts) {
          rate *= std::sqrt((1 - faded) * (span - 4) * (span - 2) * longest /
                            ((longest - 4) * (longest - 2) * span));
        }
        internal::run_pure(radam_kernel, u.parameter, u.gradient, *u.state[0],
                           *u.state[1], options.weight_decay != 0,
                           options.decoupled_weight_decay, adapts,
                           decay_multiplier(options), 1 - beta1, beta2,
                           1 - beta2, options.eps, -rate);
      });
}

RAdam::RAdam(Parameters parameters, const RAdamOptions& options)
    : Optimizer("RAdam", std::move(parameters),
                variant_options(options,
                                {decoupling(options.decoupled_weight_decay)}),
                {{"exp_avg"}, {"exp_avg_sq"}}, [](const Update& u) {
                  const auto& o = u.options;
                  radam(u.params, u.grads, u.average(0), u.average(1),
                        u.state_steps,
                        {o[0], {o[1], o[2]}, o[3], o[4], o[6] != 0, o[5] != 0});
                }) {}

}  // namespace tandem::optim
