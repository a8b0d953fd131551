#include "nn/optim/rmsprop.h"

#include <cmath>
#include <utility>

#include "autograd/ops.h"
#include "compiler/run/run_pure.h"

namespace tandem::optim {
namespace {

enum {
  kAlpha,
  kRmspropEps,
  kRmspropMomentum,
  kCentered
};  // In Update::options.

// `mean` is undefined unless it is centered, and `velocity` without momentum.
void rmsprop(const Tensor& parameter, const Tensor& gradient,
             const Tensor& mean_square, const Tensor& mean,
             const Tensor& velocity, bool decays, Scalar weight_decay,
             Scalar alpha, Scalar rest, Scalar eps, Scalar momentum,
             Scalar step) {
  const Tensor g = decays ? gradient + parameter * weight_decay : gradient;
  // Scaling comes before squaring, which a huge gradient might not survive.
  Tensor variance = mean_square.mul_(alpha).add_(g * rest * g);
  if (mean.defined()) {
    mean.lerp_(g, rest);
    // If both squares overflow, the parameter stops and does not become NaN.
    variance = where(variance == INFINITY, variance, variance - mean.square());
  }
  Tensor direction = g / (variance.sqrt() + eps);
  if (velocity.defined()) {
    direction = velocity.mul_(momentum).add_(direction);
  }
  parameter.add_(direction * step);
}

}  // namespace

RMSprop::RMSprop(std::vector<Tensor> parameters, const RMSpropOptions& options)
    : Optimizer("RMSprop", std::move(parameters), options.lr,
                options.weight_decay,
                {{"alpha", options.alpha, Option::kBelowOne},
                 {"eps", options.eps},
                 {"momentum", options.momentum},
                 {"centered", options.centered ? 1.0 : 0.0, Option::kFlag}},
                {{"square_avg"},
                 {"grad_avg", "centered"},
                 {"momentum_buffer", "momentum"}}) {}

void RMSprop::update(const Update& update) const {
  const double alpha = update.options[kAlpha];
  const double momentum = update.options[kRmspropMomentum];
  internal::run_pure(
      rmsprop, update.parameter, update.gradient, update.averages[0],
      update.options[kCentered] != 0 ? update.averages[1] : Tensor(),
      momentum != 0 ? update.averages[2] : Tensor(), update.weight_decay != 0,
      update.weight_decay, alpha, 1 - alpha, update.options[kRmspropEps],
      momentum, -update.lr);
}

}  // namespace tandem::optim
