#include "nn/optim/adam.h"

#include <cmath>

#include "autograd/ops.h"
#include "compiler/run/run_pure.h"

namespace tandem::optim {
namespace {

enum { kBeta1, kBeta2, kEps, kAmsgrad, kDecoupled };  // In Update::options.

// `largest` is undefined without amsgrad.
void adam(const Tensor& parameter, const Tensor& gradient, const Tensor& mean,
          const Tensor& mean_square, const Tensor& largest, bool decays,
          Scalar weight_decay, Scalar rest1, Scalar beta2, Scalar rest2,
          Scalar eps, Scalar step) {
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

}  // namespace

Adam::Adam(const char* name, std::vector<Tensor> parameters,
           const AdamOptions& options, bool decouples)
    : Optimizer(
          name, std::move(parameters), options.lr, options.weight_decay,
          {{"betas.0", options.betas.first, Option::kBelowOne},
           {"betas.1", options.betas.second, Option::kBelowOne},
           {"eps", options.eps},
           {"amsgrad", options.amsgrad ? 1.0 : 0.0, Option::kFlag},
           {"decoupled_weight_decay", decouples ? 1.0 : 0.0, Option::kFlag}},
          {{"exp_avg"}, {"exp_avg_sq"}, {"max_exp_avg_sq", "amsgrad"}}) {}

void Adam::update(const Update& update) const {
  if (update.options[kDecoupled] != 0 && update.weight_decay != 0) {
    return update_decoupled(update);
  }
  const double beta1 = update.options[kBeta1], beta2 = update.options[kBeta2];
  // Both averages start at zero, and these undo that bias.
  const double rate = update.lr / (1 - std::pow(beta1, update.step));
  const double root = std::sqrt(1 - std::pow(beta2, update.step));
  internal::run_pure(
      adam, update.parameter, update.gradient, update.averages[0],
      update.averages[1],
      update.options[kAmsgrad] != 0 ? update.averages[2] : Tensor(),
      update.weight_decay != 0, update.weight_decay, 1 - beta1, beta2,
      1 - beta2, update.options[kEps] * root, -rate * root);
}

void Adam::update_decoupled(const Update& update) const {
  if (update.weight_decay != 0) {
    internal::run_pure(shrink, update.parameter,
                       1 - update.lr * update.weight_decay);
  }
  Update undecayed = update;
  undecayed.weight_decay = 0;
  Adam::update(undecayed);
}

}  // namespace tandem::optim
