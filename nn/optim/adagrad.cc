#include "nn/optim/adagrad.h"

#include <utility>

#include "autograd/ops.h"
#include "compiler/run/run_pure.h"
#include "nn/optim/update_each.h"

namespace tandem::optim {
namespace {

// `start` is the initial_accumulator_value for a new sum, and otherwise 0.
void adagrad_kernel(const Tensor& parameter, const Tensor& gradient,
                    const Tensor& sum, bool decays, Scalar weight_decay,
                    Scalar start, Scalar eps, Scalar step) {
  const Tensor g = decays ? gradient + parameter * weight_decay : gradient;
  sum.add_(g * g + start);
  parameter.add_(g / (sum.sqrt() + eps) * step);
}

void adadelta_kernel(const Tensor& parameter, const Tensor& gradient,
                     const Tensor& mean_square,
                     const Tensor& mean_square_change, bool decays,
                     Scalar weight_decay, Scalar rho, Scalar rest, Scalar eps,
                     Scalar step) {
  const Tensor g = decays ? gradient + parameter * weight_decay : gradient;
  mean_square.mul_(rho).add_(g * rest * g);
  const Tensor change =
      (mean_square_change + eps).sqrt() / (mean_square + eps).sqrt() * g;
  mean_square_change.mul_(rho).add_(change * rest * change);
  parameter.add_(change * step);
}

}  // namespace

void adagrad(std::span<const Tensor> params, std::span<const Tensor> grads,
             std::span<Tensor> state_sums, std::span<int64_t> state_steps,
             const AdagradOptions& options) {
  const auto [lr, lr_decay, weight_decay, initial_sum, eps, maximize] = options;
  internal::update_each(
      "adagrad", params, grads, {{"state_sums", state_sums}}, state_steps,
      maximize, [&](const internal::ParameterUpdate& u) {
        internal::run_pure(adagrad_kernel, u.parameter, u.gradient, *u.state[0],
                           weight_decay != 0, weight_decay,
                           u.has_new_state ? initial_sum : 0.0, eps,
                           -lr / (1 + (u.step - 1) * lr_decay));
      });
}

Adagrad::Adagrad(Parameters parameters, const AdagradOptions& options)
    : Optimizer(
          "Adagrad", std::move(parameters),
          {{"lr", options.lr},
           {"lr_decay", options.lr_decay},
           {"weight_decay", options.weight_decay},
           {"initial_accumulator_value", options.initial_accumulator_value},
           {"eps", options.eps},
           {"maximize", options.maximize ? 1.0 : 0.0, Option::kFlag}},
          {{"sum"}}, [](const Update& u) {
            const auto& o = u.options;
            adagrad(u.params, u.grads, u.average(0), u.state_steps,
                    {o[0], o[1], o[2], o[3], o[4], o[5] != 0});
          }) {}

void adadelta(std::span<const Tensor> params, std::span<const Tensor> grads,
              std::span<Tensor> square_avgs, std::span<Tensor> acc_deltas,
              std::span<int64_t> state_steps, const AdadeltaOptions& options) {
  const auto [lr, rho, eps, weight_decay, maximize] = options;
  internal::update_each(
      "adadelta", params, grads,
      {{"square_avgs", square_avgs}, {"acc_deltas", acc_deltas}}, state_steps,
      maximize, [&](const internal::ParameterUpdate& u) {
        internal::run_pure(adadelta_kernel, u.parameter, u.gradient,
                           *u.state[0], *u.state[1], weight_decay != 0,
                           weight_decay, rho, 1 - rho, eps, -lr);
      });
}

Adadelta::Adadelta(Parameters parameters, const AdadeltaOptions& options)
    : Optimizer("Adadelta", std::move(parameters),
                {{"lr", options.lr},
                 {"rho", options.rho, Option::kUpToOne},
                 {"eps", options.eps},
                 {"weight_decay", options.weight_decay},
                 {"maximize", options.maximize ? 1.0 : 0.0, Option::kFlag}},
                {{"square_avg"}, {"acc_delta"}}, [](const Update& u) {
                  const auto& o = u.options;
                  adadelta(u.params, u.grads, u.average(0), u.average(1),
                           u.state_steps, {o[0], o[1], o[2], o[3], o[4] != 0});
                }) {}

}  // namespace tandem::optim
