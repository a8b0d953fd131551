#include "benchmarks/workloads.h"

#include <memory>

#include "benchmarks/learner.h"
#include "benchmarks/models.h"
#include "demos/nets.h"
#include "tandem.h"

namespace tandem::benchmarks {
namespace {

constexpr int64_t kBatch = 64;

Step seed(Device device) {
  const auto conv = [&] {
    auto layer =
        std::make_shared<nn::Conv2d>(3, 3, 3, nn::ConvOptions{.padding = 1});
    layer->to(device);
    return layer;
  };
  return [generator = conv(), discriminator = conv(),
          input = rand({1, 3, 32, 32}, {.device = device}),
          truth = rand({1, 3, 32, 32}, {.device = device})] {
    generator->zero_grad();
    discriminator->zero_grad();
    const Tensor fake = generator->forward(input);
    const Tensor g_loss = (fake - truth).abs().mean();
    g_loss.backward();
    const Tensor d_loss = discriminator->forward(fake.detach()).mean();
    d_loss.backward();
    return Tensors{g_loss, d_loss};
  };
}

Step actor_critic(Device device) {
  const auto mlp = [&](int64_t inputs, int64_t outputs) {
    return learner(device, nn::Sequential(nn::Linear(inputs, 64), nn::Tanh(),
                                          nn::Linear(64, 64), nn::Tanh(),
                                          nn::Linear(64, outputs)));
  };
  return [actor = mlp(17, 6), critic = mlp(23, 1),
          states = rand({kBatch, 17}, {.device = device}),
          actions = rand({kBatch, 6}, {.device = device}),
          returns = rand({kBatch, 1}, {.device = device})] {
    const Tensor critic_loss = critic->descend([&] {
      return nn::mse_loss(critic->net(cat({states, actions}, 1)), returns);
    });
    critic->net.requires_grad_(false);
    const Tensor actor_loss = actor->descend([&] {
      return -critic->net(cat({states, actor->net(states).tanh()}, 1)).mean();
    });
    critic->net.requires_grad_(true);
    return Tensors{critic_loss, actor_loss};
  };
}

Step mlp_gan(Device device) {
  return gan(nn::Sequential(nn::Linear(100, 256), nn::LeakyReLU(0.2),
                            nn::Linear(256, 512), nn::LeakyReLU(0.2),
                            nn::Linear(512, 784), nn::Tanh()),
             nn::Sequential(nn::Linear(784, 512), nn::LeakyReLU(0.2),
                            nn::Linear(512, 256), nn::LeakyReLU(0.2),
                            nn::Linear(256, 1)),
             rand({kBatch, 784}, {.device = device}), {kBatch, 100});
}

Step dcgan(Device device) {
  return gan(demos::make_generator(),
             demos::make_discriminator(nn::BatchNorm2d(128)),
             rand({kBatch, 1, 28, 28}, {.device = device}),
             {kBatch, demos::kNoiseSize, 1, 1});
}

Step wgan_gp(Device device) {
  return [critic = learner(device, demos::make_discriminator(nn::Identity())),
          real = rand({kBatch, 1, 28, 28}, {.device = device}),
          fake = rand({kBatch, 1, 28, 28}, {.device = device})] {
    return Tensors{critic->descend([&] {
      const nn::Sequential& net = critic->net;
      const Tensor mix = rand({kBatch, 1, 1, 1}, {.device = real.device()});
      const Tensor between = (mix * real + (1 - mix) * fake).requires_grad_();
      const Tensor slope =
          grad({net(between).sum()}, {between}, {.create_graph = true})[0];
      const Tensor penalty =
          (slope.flatten(1).square().sum(1).sqrt() - 1).square().mean();
      return net(fake).mean() - net(real).mean() + 10 * penalty;
    })};
  };
}

Step cnn(Device device) {
  return [model = learner(device, demos::make_classifier()),
          images = rand({kBatch, 1, 28, 28}, {.device = device}),
          labels = randint(0, 10, {kBatch}, {.device = device})] {
    return Tensors{model->descend(
        [&] { return nn::cross_entropy(model->net(images), labels); })};
  };
}

Step pointwise(Device device) {
  return [x = randn({2048, 2048}, {.device = device, .requires_grad = true}),
          scale = randn({2048}, {.device = device, .requires_grad = true}),
          target = randn({2048, 2048}, {.device = device})] {
    x.set_grad(Tensor());
    scale.set_grad(Tensor());
    const Tensor y = x * scale + 1;
    const Tensor loss = (y * y.sigmoid() - target).abs().mean();
    loss.backward();
    return Tensors{loss};
  };
}

}  // namespace

std::vector<Workload> workloads() {
  return {{"seed", seed},
          {"actor_critic", actor_critic},
          {"mlp_gan", mlp_gan},
          {"dcgan", dcgan},
          {"wgan_gp", wgan_gp},
          {"cnn", cnn},
          {"pointwise", pointwise},
          {"gpt", gpt},
          {"gpt_long", gpt_long},
          {"lstm", lstm},
          {"lstm_layer", lstm_layer},
          {"resnet", resnet},
          {"mobilenet", mobilenet},
          {"pix2pix", pix2pix}};
}

}  // namespace tandem::benchmarks
