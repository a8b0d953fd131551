#include "nn/optim/sgd.h"

#include <utility>

#include "autograd/ops.h"
#include "compiler/run_pure.h"
#include "tensor/fail.h"

namespace tandem::optim {
namespace {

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
                std::vector<std::string>(options.momentum != 0 ? 1 : 0,
                                         "momentum_buffer")),
      momentum_(not_negative("momentum", options.momentum)),
      nesterov_(options.nesterov) {
  if (nesterov_ && momentum_ == 0) {
    internal::fail("SGD: nesterov needs a momentum above 0");
  }
}

void SGD::update(const Update& update) const {
  internal::run_pure(sgd, update.parameter, update.gradient,
                     momentum_ != 0 ? update.averages[0] : Tensor(),
                     update.is_first, nesterov_, update.weight_decay != 0,
                     update.weight_decay, momentum_, -update.lr);
}

void SGD::take_scheduled_momentum(double momentum) {
  momentum_ = not_negative("momentum", momentum);
  start_keeping_average("momentum_buffer");
}

}  // namespace tandem::optim
