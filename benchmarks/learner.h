// A network with the optimizer that most workloads use, and a GAN's step.
#pragma once

#include <memory>
#include <utility>

#include "benchmarks/workloads.h"
#include "demos/nets.h"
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

// Updates the discriminator and then the generator, on the device of `real`.
inline Step gan(nn::Sequential generator, nn::Sequential discriminator,
                Tensor real, const Shape& noise) {
  const Device device = real.device();
  return [g = learner(device, std::move(generator)),
          d = learner(device, std::move(discriminator)), real = std::move(real),
          noise, device] {
    const Tensor fake = g->net(randn(noise, {.device = device}));
    const Tensor d_loss = d->descend([&] {
      const Tensor real_loss = demos::loss_towards(1, d->net(real));
      return real_loss + demos::loss_towards(0, d->net(fake.detach()));
    });
    d->net.requires_grad_(false);
    const Tensor g_loss =
        g->descend([&] { return demos::loss_towards(1, d->net(fake)); });
    d->net.requires_grad_(true);
    return Tensors{d_loss, g_loss};
  };
}

}  // namespace tandem::benchmarks
