// Trains a Wasserstein GAN with a gradient penalty (Gulrajani et al., 2017), by
// default on Fashion-MNIST.
//
// The penalty is a function of a gradient, so the critic's backward pass
// differentiates another backward pass. Both are inside the compiled step.
#include <iostream>

#include "demos/gan_run.h"
#include "demos/nets.h"
#include "demos/support/training_flags.h"
#include "tandem.h"

namespace tandem::demos {
namespace {

constexpr double kPenaltyWeight = 10;

// How far the critic's slope is from 1, at points between real and fake images.
Tensor gradient_penalty(const nn::Sequential& critic, const Tensor& real,
                        const Tensor& fake) {
  const Tensor mix = rand({real.size(0), 1, 1, 1}, {.device = real.device()});
  const Tensor between = (mix * real + (1 - mix) * fake).requires_grad_();
  const Tensor slope =
      grad({critic(between).sum()}, {between}, {.create_graph = true})[0];
  // The small constant keeps the root's derivative finite at zero.
  const Tensor steepness = (slope.square().sum({1, 2, 3}) + 1e-12).sqrt();
  return (steepness - 1).square().mean();
}

void train(const TrainingFlags& flags) {
  const Tensor images = load_gan_images(flags);
  const ImageSize size{images.size(1), images.size(2)};
  manual_seed(flags.seed);
  nn::Sequential generator = make_generator(size);
  // Batch norm would mix the images whose slopes the penalty takes one by one.
  nn::Sequential critic = make_discriminator(nn::Identity(), size);
  generator.to(flags.device);
  critic.to(flags.device);
  // The critic must keep ahead. A higher rate does that more cheaply than
  // several updates for each of the generator's.
  optim::Adam g_optimizer(generator.parameters(),
                          {.lr = 2e-4, .betas = {0, 0.9}});
  optim::Adam c_optimizer(critic.parameters(), {.lr = 8e-4, .betas = {0, 0.9}});

  const auto step = [&](const Tensor& pixels) {
    const AutocastGuard autocast(flags.precision);
    const Tensor real = scale_pixels(pixels);
    const Tensor fake = generator(make_noise(real.size(0), flags.device));

    c_optimizer.zero_grad();
    const Tensor distance = critic(real).mean() - critic(fake.detach()).mean();
    const Tensor c_loss =
        kPenaltyWeight * gradient_penalty(critic, real, fake.detach()) -
        distance;
    c_loss.backward();
    c_optimizer.step();

    critic.requires_grad_(false);
    g_optimizer.zero_grad();
    const Tensor g_loss = -critic(fake).mean();
    g_loss.backward();
    g_optimizer.step();
    critic.requires_grad_(true);

    return GanLosses{c_loss, g_loss};
  };

  auto compiled_step = compile(step, {.enabled = flags.compiled});
  run_gan(flags, images, {generator, critic, g_optimizer, c_optimizer},
          std::ref(compiled_step));
  std::cout << compiled_step.stats() << '\n';
}

}  // namespace
}  // namespace tandem::demos

int main(int argc, char** argv) {
  return tandem::demos::run_training_main(
      argc, argv, "Trains a Wasserstein GAN with a gradient penalty.",
      {.epochs = 3, .out = "out/wgan_gp"}, tandem::demos::train);
}
