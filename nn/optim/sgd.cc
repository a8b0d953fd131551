#include "nn/optim/sgd.h"

#include <utility>

#include "autograd/ops.h"
#include "compiler/run/run_pure.h"
#include "tensor/fail.h"

namespace tandem::optim {
namespace {

enum { kMomentum, kNesterov };  // In Update::options.

// `velocity` is undefined if there is no momentum.
void sgd(const Tensor& parameter, const Tensor& gradient,
         const Tensor& velocity, bool is_first, bool nesterov, bool decays,
         Scalar weight_decay, Scalar momentum, Scalar step) {
  Tensor direction = decays ? gradient + parameter * weight_decay : gradient;
  if (velocity.defined()) {
    is_first ? velocity.copy_(direction)
             : velocity.mul_(momentum).add_(direction);
    direction = nesterov ? direction + velocity * momentum : velocity;
  }
  parameter.add_(direction * step);
}

}  // namespace

SGD::SGD(std::vector<Tensor> parameters, const SGDOptions& options)
    : Optimizer("SGD", std::move(parameters), options.lr, options.weight_decay,
                {{"momentum", options.momentum},
                 {"nesterov", options.nesterov ? 1.0 : 0.0, Option::kFlag}},
                {{"momentum_buffer", "momentum"}}) {
  if (options.nesterov && options.momentum == 0) {
    internal::fail("SGD: nesterov needs a momentum above 0");
  }
}

void SGD::update(const Update& update) const {
  const double momentum = update.options[kMomentum];
  internal::run_pure(sgd, update.parameter, update.gradient,
                     momentum != 0 ? update.averages[0] : Tensor(),
                     update.is_first, update.options[kNesterov] != 0,
                     update.weight_decay != 0, update.weight_decay, momentum,
                     -update.lr);
}

}  // namespace tandem::optim
