#include "tests/cuda/checks/small_gan.h"

namespace tandem::test {
namespace {

constexpr nn::ConvOptions kByTwo{.stride = 2, .padding = 1, .bias = false};

nn::Sequential make_generator() {
  manual_seed(0);
  return nn::Sequential(nn::ConvTranspose2d(6, 16, 4, {.bias = false}),
                        nn::BatchNorm2d(16), nn::ReLU(),
                        nn::ConvTranspose2d(16, 1, 4, kByTwo), nn::Tanh());
}

}  // namespace

SmallGan::SmallGan(Device device, DType dtype)
    : options_{dtype, device},
      generator_(make_generator()),
      discriminator_(nn::Conv2d(1, 16, 4, kByTwo), nn::LeakyReLU(0.2),
                     nn::MaxPool2d(2), nn::Flatten(), nn::Dropout(0.25),
                     nn::Linear(64, 1)),
      g_optimizer_(generator_.parameters()),
      d_optimizer_(discriminator_.parameters()) {
  for (nn::Module* net : {&generator_, &discriminator_}) {
    net->to(dtype);
    net->to(device);
  }
}

Tensors SmallGan::step(const Tensor& real) {
  const auto descend = [&](optim::Adam& optimizer, const Tensor& loss) {
    optimizer.set_lr(1e-2 / steps_);
    optimizer.zero_grad();
    loss.backward();
    optimizer.step();
    return loss;
  };
  ++steps_;
  const Tensor fake = generator_(randn({real.size(0), 6, 1, 1}, options_));
  const Tensor real_loss = nn::softplus(-discriminator_(real)).mean();
  const Tensor d_loss =
      descend(d_optimizer_,
              real_loss + nn::softplus(discriminator_(fake.detach())).mean());
  return {d_loss,
          descend(g_optimizer_, nn::softplus(-discriminator_(fake)).mean())};
}

Tensor SmallGan::weights() const {
  Tensors all;
  for (const nn::Module* net : {&generator_, &discriminator_}) {
    for (const Tensor& parameter : net->parameters()) {
      all.push_back(parameter.detach().flatten());
    }
  }
  return cat(all);
}

}  // namespace tandem::test
