#include "nn/optim/adagrad.h"

#include <utility>

#include "autograd/ops.h"
#include "compiler/run/run_pure.h"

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
    : Optimizer(
          "Adagrad", std::move(parameters), options.lr, options.weight_decay,
          {{"lr_decay", options.lr_decay},
           {"initial_accumulator_value", options.initial_accumulator_value},
           {"eps", options.eps}},
          {{"sum"}}) {}

void Adagrad::update(const Update& update) const {
  const double lr_decay = update.options[0], initial_sum = update.options[1],
               eps = update.options[2];
  internal::run_pure(adagrad, update.parameter, update.gradient,
                     update.averages[0], update.weight_decay != 0,
                     update.weight_decay, update.step == 1 ? initial_sum : 0.0,
                     eps, -update.lr / (1 + (update.step - 1) * lr_decay));
}

Adadelta::Adadelta(std::vector<Tensor> parameters,
                   const AdadeltaOptions& options)
    : Optimizer("Adadelta", std::move(parameters), options.lr,
                options.weight_decay,
                {{"rho", options.rho, Option::kUpToOne}, {"eps", options.eps}},
                {{"square_avg"}, {"acc_delta"}}) {}

void Adadelta::update(const Update& update) const {
  const double rho = update.options[0], eps = update.options[1];
  internal::run_pure(adadelta, update.parameter, update.gradient,
                     update.averages[0], update.averages[1],
                     update.weight_decay != 0, update.weight_decay, rho,
                     1 - rho, eps, -update.lr);
}

}  // namespace tandem::optim
