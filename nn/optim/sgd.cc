#include "nn/optim/sgd.h"

#include <utility>

#include "autograd/ops.h"
#include "compiler/run/run_pure.h"
#include "nn/optim/update_each.h"
#include "tensor/fail.h"

namespace tandem::optim {
namespace {

// `velocity` is undefined if there is no momentum.
void sgd_update(const Tensor& parameter, const Tensor& gradient,
                const Tensor& velocity, bool is_first, bool nesterov,
                bool decays, bool dampens, Scalar weight_decay, Scalar momentum,
                Scalar kept, Scalar step) {
  Tensor direction = decays ? gradient + parameter * weight_decay : gradient;
  if (velocity.defined()) {
    is_first
        ? velocity.copy_(direction)
        : velocity.mul_(momentum).add_(dampens ? direction * kept : direction);
    direction = nesterov ? direction + velocity * momentum : velocity;
  }
  parameter.add_(direction * step);
}

}  // namespace

void sgd(std::span<const Tensor> params, std::span<const Tensor> grads,
         std::span<Tensor> momentum_buffer_list, const SGDOptions& options) {
  const auto [lr, momentum, weight_decay, nesterov, dampening, maximize] =
      options;
  internal::update_each(
      "sgd", params, grads,
      {{"momentum_buffer_list", momentum_buffer_list, momentum != 0}},
      std::nullopt, maximize, [&](const internal::ParameterUpdate& u) {
        internal::run_pure(sgd_update, u.parameter, u.gradient, *u.state[0],
                           u.has_new_state, nesterov, weight_decay != 0,
                           dampening != 0, weight_decay, momentum,
                           1 - dampening, -lr);
      });
}

SGD::SGD(Parameters parameters, const SGDOptions& options)
    : Optimizer(
          "SGD", std::move(parameters),
          {{"lr", options.lr},
           {"momentum", options.momentum},
           {"weight_decay", options.weight_decay},
           {"nesterov", options.nesterov ? 1.0 : 0.0, Option::kFlag},
           {"dampening", options.dampening},
           {"maximize", options.maximize ? 1.0 : 0.0, Option::kFlag}},
          {{"momentum_buffer", "momentum"}}, [](const Update& u) {
            if (u.is_first) {  // As in PyTorch, also for a parameter's repeat.
              u.averages[0] = Tensor();
            }
            const auto& o = u.options;  // In the order above.
            sgd(u.params, u.grads, u.average(0),
                {o[0], o[1], o[2], o[3] != 0, o[4], o[5] != 0});
          }) {
  if (options.nesterov && (options.momentum == 0 || options.dampening != 0)) {
    internal::fail("SGD: nesterov needs a momentum above 0, and no dampening");
  }
}

}  // namespace tandem::optim
