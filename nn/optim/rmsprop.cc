#include "nn/optim/rmsprop.h"

#include <cmath>
#include <utility>

#include "autograd/ops.h"
#include "compiler/run_pure.h"

namespace tandem::optim {
namespace {

std::vector<std::string> averages_for(const RMSpropOptions& options) {
  std::vector<std::string> names{"square_avg"};
  if (options.centered) {
    names.emplace_back("grad_avg");
  }
  if (options.momentum != 0) {
    names.emplace_back("momentum_buffer");
  }
  return names;
}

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
                options.weight_decay, averages_for(options)),
      alpha_(below_one("alpha", options.alpha)),
      eps_(not_negative("eps", options.eps)),
      momentum_(not_negative("momentum", options.momentum)),
      centered_(options.centered) {}

void RMSprop::update(const Update& update) const {
  internal::run_pure(rmsprop, update.parameter, update.gradient,
                     update.averages[0],
                     centered_ ? update.averages[1] : Tensor(),
                     momentum_ != 0 ? update.averages.back() : Tensor(),
                     update.weight_decay != 0, update.weight_decay, alpha_,
                     1 - alpha_, eps_, momentum_, -update.lr);
}

void RMSprop::take_scheduled_momentum(double momentum) {
  momentum_ = not_negative("momentum", momentum);
  start_keeping_average("momentum_buffer");
}

}  // namespace tandem::optim
