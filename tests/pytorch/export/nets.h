// The benchmarks' pix2pix generator, and the agent of the PPO demo.
#pragma once

#include <utility>

#include "tandem.h"

namespace tandem::test {

struct Residual : nn::Layer {
  explicit Residual(nn::Sequential body)
      : body(add_module("body", std::move(body))) {}
  Tensor forward(const Tensor& x) const override { return x + body(x); }

  nn::Sequential& body;
};

inline nn::Sequential pix2pix_generator() {
  const auto same_size = [](int64_t in, int64_t out, int64_t kernel) {
    return nn::Conv2d(
        in, out, kernel,
        {.padding = kernel / 2, .padding_mode = nn::PadMode::kReflect});
  };
  const auto normed = [](auto conv, int64_t channels) {
    return nn::Sequential(std::move(conv), nn::InstanceNorm2d(channels),
                          nn::ReLU());
  };
  const nn::ConvOptions halving{.stride = 2, .padding = 1};
  nn::Sequential net(normed(same_size(3, 32, 7), 32),
                     normed(nn::Conv2d(32, 64, 3, halving), 64),
                     normed(nn::Conv2d(64, 128, 3, halving), 128));
  for (int block = 0; block < 3; ++block) {
    net.append(Residual(nn::Sequential(normed(same_size(128, 128, 3), 128),
                                       same_size(128, 128, 3),
                                       nn::InstanceNorm2d(128))));
  }
  net.append(
      normed(nn::ConvTranspose2d(
                 128, 64, 3, {.stride = 2, .padding = 1, .output_padding = 1}),
             64));
  net.append(nn::Upsample(
      {.scale_factor = 2, .mode = nn::InterpolateMode::kBilinear}));
  net.append(nn::Sequential(normed(same_size(64, 32, 3), 32),
                            same_size(32, 3, 7), nn::Tanh()));
  return net;
}

struct Agent : nn::Module {
  static nn::Sequential net(int64_t outputs) {
    return nn::Sequential(nn::Linear(4, 64), nn::Tanh(), nn::Linear(64, 64),
                          nn::Tanh(), nn::Linear(64, outputs));
  }

  // The chance of each action, the likeliest one, and the state's value.
  Tensors forward(const Tensor& states) const {
    const Tensor logits = actor(states);
    return {logits.softmax(-1), logits.argmax(-1), critic(states).squeeze(-1)};
  }

  nn::Sequential& actor = add_module("actor", net(2));
  nn::Sequential& critic = add_module("critic", net(1));
};

}  // namespace tandem::test
