#include "nn/optim/sgd.h"

#include <utility>

#include "autograd/ops.h"
#include "tensor/fail.h"

namespace tandem::optim {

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
  Tensor direction = update.decayed_gradient();
  if (momentum_ != 0) {
    const Tensor& velocity = update.averages[0];
    update.is_first ? velocity.copy_(direction)
                    : velocity.mul_(momentum_).add_(direction);
    direction = nesterov_ ? direction + velocity * momentum_ : velocity;
  }
  update.parameter.add_(direction * -update.lr);
}

}  // namespace tandem::optim
