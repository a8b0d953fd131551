#include "nn/optim/adagrad.h"

#include <utility>

#include "autograd/ops.h"
#include "compiler/run_pure.h"
#include "tensor/fail.h"

namespace tandem::optim {
namespace {

// `start` is 0 after the first step.
void adagrad(const Tensor& parameter, const Tensor& gradient, const Tensor& sum,
             bool decays, Scalar weight_decay, Scalar start, Scalar eps,
             Scalar step) {
  const Tensor g = decays ? gradient + parameter * weight_decay : gradient;
  sum.add_(g * g + start);
  parameter.add_(g / (sum.sqrt() + eps) * step);
}

void adadelta(const Tensor& parameter, const Tensor& gradient,
              const Tensor& mean_square, const Tensor& mean_square_change,
              bool decays, Scalar weight_decay, Scalar rho, Scalar rest,
              Scalar eps, Scalar step) {
  const Tensor g = decays ? gradient + parameter * weight_decay : gradient;
  mean_square.mul_(rho).add_(g * rest * g);
  const Tensor change =
      (mean_square_change + eps).sqrt() / (mean_square + eps).sqrt() * g;
  mean_square_change.mul_(rho).add_(change * rest * change);
  parameter.add_(change * step);
}

}  // namespace

Adagrad::Adagrad(std::vector<Tensor> parameters, const AdagradOptions& options)
    : Optimizer("Adagrad", std::move(parameters), options.lr,
                options.weight_decay, {"sum"}),
      lr_decay_(not_negative("lr_decay", options.lr_decay)),
      initial_sum_(not_negative("initial_accumulator_value",
                                options.initial_accumulator_value)),
      eps_(not_negative("eps", options.eps)) {}

void Adagrad::update(const Update& update) const {
  internal::run_pure(adagrad, update.parameter, update.gradient,
                     update.averages[0], update.weight_decay != 0,
                     update.weight_decay, update.step == 1 ? initial_sum_ : 0.0,
                     eps_, -update.lr / (1 + (update.step - 1) * lr_decay_));
}

Adadelta::Adadelta(std::vector<Tensor> parameters,
                   const AdadeltaOptions& options)
    : Optimizer("Adadelta", std::move(parameters), options.lr,
                options.weight_decay, {"square_avg", "acc_delta"}),
      rho_(options.rho),
      eps_(not_negative("eps", options.eps)) {
  if (!(rho_ >= 0 && rho_ <= 1)) {
    internal::fail("Adadelta: rho must be between 0 and 1, but is ", rho_);
  }
}

void Adadelta::update(const Update& update) const {
  internal::run_pure(adadelta, update.parameter, update.gradient,
                     update.averages[0], update.averages[1],
                     update.weight_decay != 0, update.weight_decay, rho_,
                     1 - rho_, eps_, -update.lr);
}

}  // namespace tandem::optim
