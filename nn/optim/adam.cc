#include "nn/optim/adam.h"

#include <cmath>

#include "autograd/ops.h"
#include "compiler/run_pure.h"

namespace tandem::optim {
namespace {

std::vector<std::string> averages_for(const AdamOptions& options) {
  std::vector<std::string> names{"exp_avg", "exp_avg_sq"};
  if (options.amsgrad) {
    names.emplace_back("max_exp_avg_sq");
  }
  return names;
}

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
           const AdamOptions& options)
    : Optimizer(name, std::move(parameters), options.lr, options.weight_decay,
                averages_for(options)),
      beta1_(below_one("betas", options.betas.first)),
      beta2_(below_one("betas", options.betas.second)),
      eps_(not_negative("eps", options.eps)) {}

void Adam::update(const Update& update) const {
  // Both averages start at zero, and these undo that bias.
  const double rate = update.lr / (1 - std::pow(beta1_, update.step));
  const double root = std::sqrt(1 - std::pow(beta2_, update.step));
  internal::run_pure(adam, update.parameter, update.gradient,
                     update.averages[0], update.averages[1],
                     update.averages.size() > 2 ? update.averages[2] : Tensor(),
                     update.weight_decay != 0, update.weight_decay, 1 - beta1_,
                     beta2_, 1 - beta2_, eps_ * root, -rate * root);
}

void AdamW::update(const Update& update) const {
  if (update.weight_decay != 0) {
    internal::run_pure(shrink, update.parameter,
                       1 - update.lr * update.weight_decay);
  }
  Update undecayed = update;
  undecayed.weight_decay = 0;
  Adam::update(undecayed);
}

}  // namespace tandem::optim
