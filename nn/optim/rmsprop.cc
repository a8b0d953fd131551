#include "nn/optim/rmsprop.h"

#include <cmath>
#include <utility>

#include "autograd/ops.h"
#include "compiler/run/run_pure.h"
#include "nn/optim/update_each.h"

namespace tandem::optim {
namespace {

// `mean` is undefined unless it is centered, and `velocity` without momentum.
void rmsprop_kernel(const Tensor& parameter, const Tensor& gradient,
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

void rmsprop(std::span<const Tensor> params, std::span<const Tensor> grads,
             std::span<Tensor> square_avgs, std::span<Tensor> grad_avgs,
             std::span<Tensor> momentum_buffer_list,
             std::span<int64_t> state_steps, const RMSpropOptions& options) {
  const auto [lr, alpha, eps, weight_decay, momentum, centered, maximize] =
      options;
  internal::update_each(
      "rmsprop", params, grads,
      {{"square_avgs", square_avgs},
       {"grad_avgs", grad_avgs, centered},
       {"momentum_buffer_list", momentum_buffer_list, momentum != 0}},
      state_steps, maximize, [&](const internal::ParameterUpdate& u) {
        internal::run_pure(rmsprop_kernel, u.parameter, u.gradient, *u.state[0],
                           *u.state[1], *u.state[2], weight_decay != 0,
                           weight_decay, alpha, 1 - alpha, eps, momentum, -lr);
      });
}

RMSprop::RMSprop(Parameters parameters, const RMSpropOptions& options)
    : Optimizer("RMSprop", std::move(parameters),
                {{"lr", options.lr},
                 {"alpha", options.alpha, Option::kBelowOne},
                 {"eps", options.eps},
                 {"weight_decay", options.weight_decay},
                 {"momentum", options.momentum},
                 {"centered", options.centered ? 1.0 : 0.0, Option::kFlag},
                 {"maximize", options.maximize ? 1.0 : 0.0, Option::kFlag}},
                {{"square_avg"},
                 {"grad_avg", "centered"},
                 {"momentum_buffer", "momentum"}},
                [](const Update& u) {
                  const auto& o = u.options;
                  rmsprop(u.params, u.grads, u.average(0), u.average(1),
                          u.average(2), u.state_steps,
                          {o[0], o[1], o[2], o[3], o[4], o[5] != 0, o[6] != 0});
                }) {}

}  // namespace tandem::optim
