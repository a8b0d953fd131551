// Trains a DCGAN (Radford, Metz and Chintala, 2016), by default on
// Fashion-MNIST.
//
// The whole step is one compiled function: two backward passes and two
// optimizer updates. The generator runs once, and its history stays alive
// across the discriminator's backward pass and update, with no retain_graph.
#include <iostream>

#include "demos/gan_run.h"
#include "demos/nets.h"
#include "demos/support/training_flags.h"
#include "tandem.h"

namespace tandem::demos {
namespace {

void train(const TrainingFlags& flags) {
  const Tensor images = load_gan_images(flags);
  const ImageSize size{images.size(1), images.size(2)};
  manual_seed(flags.seed);
  nn::Sequential generator = make_generator(size);
  nn::Sequential discriminator = make_discriminator(nn::BatchNorm2d(128), size);
  generator.to(flags.device);
  discriminator.to(flags.device);
  const optim::AdamOptions adam{.lr = 2e-4, .betas = {0.5, 0.999}};
  optim::Adam g_optimizer(generator.parameters(), adam);
  optim::Adam d_optimizer(discriminator.parameters(), adam);

  const auto step = [&](const Tensor& pixels) {
    const AutocastGuard autocast(flags.precision);
    const Tensor real = scale_pixels(pixels);
    const Tensor fake = generator(make_noise(real.size(0), flags.device));

    // The discriminator learns to tell them apart. This pass stops at detach().
    d_optimizer.zero_grad();
    const Tensor real_loss = loss_towards(1, discriminator(real));
    const Tensor d_loss =
        real_loss + loss_towards(0, discriminator(fake.detach()));
    d_loss.backward();
    d_optimizer.step();

    // The generator learns to fool the updated discriminator.
    discriminator.requires_grad_(false);
    g_optimizer.zero_grad();
    const Tensor g_loss = loss_towards(1, discriminator(fake));
    g_loss.backward();
    g_optimizer.step();
    discriminator.requires_grad_(true);

    return GanLosses{d_loss, g_loss};
  };

  auto compiled_step = compile(step, {.enabled = flags.compiled});
  run_gan(flags, images, {generator, discriminator, g_optimizer, d_optimizer},
          std::ref(compiled_step));
  std::cout << compiled_step.stats() << '\n';
}

}  // namespace
}  // namespace tandem::demos

int main(int argc, char** argv) {
  return tandem::demos::run_training_main(
      argc, argv, "Trains a DCGAN, by default on Fashion-MNIST.",
      {.epochs = 3, .out = "out/dcgan"}, tandem::demos::train);
}
