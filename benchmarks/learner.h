// A network with the optimizer that every workload uses.
#pragma once

#include <memory>
#include <utility>

#include "tandem.h"

namespace tandem::benchmarks {

struct Learner {
  explicit Learner(nn::Sequential layers)
      : net(std::move(layers)),
        optimizer(net.parameters(), {.lr = 2e-4, .betas = {0.5, 0.999}}) {}

  // Returns the loss.
  template <class Loss>
  Tensor descend(Loss compute_loss) {
    optimizer.zero_grad();
    Tensor loss = compute_loss();
    loss.backward();
    optimizer.step();
    return loss;
  }

  nn::Sequential net;
  optim::Adam optimizer;
};

inline std::shared_ptr<Learner> learner(Device device, nn::Sequential net) {
  net.to(device);
  return std::make_shared<Learner>(std::move(net));
}

}  // namespace tandem::benchmarks
