#include "nn/optim/adam.h"

#include <cmath>

#include "autograd/factories.h"
#include "autograd/ops.h"
#include "tensor/fail.h"

namespace tandem::optim {

Adam::Adam(std::vector<Tensor> parameters, const AdamOptions& options)
    : Optimizer("Adam", std::move(parameters), options.lr),
      options_(options),
      states_(size()) {
  for (double beta : {options.betas.first, options.betas.second}) {
    if (!(beta >= 0 && beta < 1)) {
      internal::fail("Adam: betas must be at least 0 and below 1, but one is ",
                     beta);
    }
  }
  check_not_negative("eps", options.eps);
  check_not_negative("weight_decay", options.weight_decay);
}

void Adam::update(size_t index, const Tensor& parameter,
                  const Tensor& gradient) {
  auto& [steps, mean, mean_square] = states_[index];
  if (steps++ == 0) {
    mean = zeros_like(parameter);
    mean_square = zeros_like(parameter);
  }
  const auto [beta1, beta2] = options_.betas;
  const Tensor g = options_.weight_decay != 0
                       ? gradient + parameter * options_.weight_decay
                       : gradient;
  mean.lerp_(g, 1 - beta1);
  mean_square.lerp_(g.square(), 1 - beta2);

  // Both averages start at zero, and these undo that bias.
  const double rate = lr() / (1 - std::pow(beta1, steps));
  const double root = std::sqrt(1 - std::pow(beta2, steps));
  parameter.add_(mean / (mean_square.sqrt() + options_.eps * root) *
                 (-rate * root));
}

}  // namespace tandem::optim
