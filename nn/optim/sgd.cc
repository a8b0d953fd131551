#include "nn/optim/sgd.h"

#include <utility>

#include "autograd/ops.h"

namespace tandem::optim {

SGD::SGD(std::vector<Tensor> parameters, const SGDOptions& options)
    : Optimizer("SGD", std::move(parameters), options.lr),
      options_(options),
      velocities_(size()) {
  check_not_negative("momentum", options.momentum);
  check_not_negative("weight_decay", options.weight_decay);
}

void SGD::update(size_t index, const Tensor& parameter,
                 const Tensor& gradient) {
  Tensor direction = gradient;
  if (options_.weight_decay != 0) {
    direction = direction + parameter * options_.weight_decay;
  }
  if (options_.momentum != 0) {
    Tensor& velocity = velocities_[index];
    velocity = velocity.defined()
                   ? velocity.mul_(options_.momentum).add_(direction)
                   : direction.clone();
    direction = velocity;
  }
  parameter.add_(direction * -lr());
}

}  // namespace tandem::optim
