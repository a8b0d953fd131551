// dcgan.cc on several processes, each with 64 images of every batch:
//
//   ./bazelw run --run_under="//tools:mpirun -n 2" //demos:dcgan_parallel
//
// The step differs in its backward passes, which average gradients over ranks.
#include <iostream>
#include <optional>

#include "demos/gan_run.h"
#include "demos/nets.h"
#include "demos/support/out_lock.h"
#include "demos/support/training_flags.h"
#include "nn/distributed/distributed.h"
#include "tandem.h"

namespace tandem::demos {
namespace {

struct Ranks : Team {
  data::Shard shard() const override { return world.shard(); }
  bool any(bool flag) const override { return world.any(flag); }
  void save(const Checkpoint& checkpoint,
            const std::string& path) const override {
    world.save(checkpoint, path);
  }
  void load(Checkpoint& checkpoint, const std::string& path) const override {
    world.load(checkpoint, path);
  }

  distributed::World world;
};

void train(TrainingFlags flags) {
  const Ranks ranks;
  const distributed::World& world = ranks.world;
  if (flags.device.is_cuda()) {
    flags.device = Device::cuda(world.local_rank());
  }
  std::optional<OutLock> lock;
  if (world.rank() == 0) {
    lock.emplace(flags.out);
  } else {
    std::cout.setstate(std::ios::failbit);  // One rank does the talking.
  }

  const Tensor images = load_gan_images(flags);
  const ImageSize size{images.size(1), images.size(2)};
  manual_seed(flags.seed);
  nn::Sequential generator = make_generator(size);
  nn::Sequential discriminator = make_discriminator(nn::BatchNorm2d(128), size);
  for (nn::Sequential* net : {&generator, &discriminator}) {
    net->to(flags.device);
    world.broadcast(*net);
  }
  world.split_random_stream();  // Or every rank would draw the same noise.
  const optim::AdamOptions adam{.lr = 2e-4, .betas = {0.5, 0.999}};
  optim::Adam g_optimizer(generator.parameters(), adam);
  optim::Adam d_optimizer(discriminator.parameters(), adam);

  const auto step = [&](const Tensor& pixels) {
    const AutocastGuard autocast(flags.precision);
    const Tensor real = scale_pixels(pixels);
    const Tensor fake = generator(make_noise(real.size(0), flags.device));

    d_optimizer.zero_grad();
    const Tensor real_loss = loss_towards(1, discriminator(real));
    const Tensor d_loss =
        real_loss + loss_towards(0, discriminator(fake.detach()));
    world.backward(d_loss, d_optimizer.parameters());
    d_optimizer.step();

    discriminator.requires_grad_(false);
    g_optimizer.zero_grad();
    const Tensor g_loss = loss_towards(1, discriminator(fake));
    world.backward(g_loss, g_optimizer.parameters());
    g_optimizer.step();
    discriminator.requires_grad_(true);
    return GanLosses{d_loss, g_loss};
  };
  auto compiled_step = compile(step, {.enabled = flags.compiled});

  run_gan(flags, images, {generator, discriminator, g_optimizer, d_optimizer},
          std::ref(compiled_step), ranks);
}

}  // namespace
}  // namespace tandem::demos

int main(int argc, char** argv) {
  return tandem::demos::run_training_main(
      argc, argv, "Trains a DCGAN on the processes that mpirun starts.",
      {.epochs = 3, .out = "out/dcgan_parallel", .locks_out = false},
      tandem::demos::train);
}
