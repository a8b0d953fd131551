#include "demos/gan_run.h"

#include <algorithm>
#include <iostream>
#include <vector>

#include "demos/nets.h"
#include "demos/support/loss_chart.h"
#include "demos/support/pictures.h"

namespace tandem::demos {
namespace {

constexpr int64_t kBatchSize = 64;
constexpr int64_t kSamples = 2000;
constexpr int64_t kGridSide = 10;
constexpr int64_t kShown = kGridSide * kGridSide;

// The generator's layers hold far more than its pictures do, so it makes only
// this many pixels at a time.
constexpr int64_t kPixelsAtOnce = int64_t{100} * 32 * 32;

// `count` pictures in [0, 1], on the CPU. `shape` is that of the training ones.
Tensor draw_samples(nn::Sequential& generator, int64_t count, Shape shape,
                    Device device) {
  const NoGradGuard no_grad;
  generator.eval();
  shape[0] = count;
  Tensor samples = zeros(shape);
  const int64_t at_once =
      std::max<int64_t>(kPixelsAtOnce / (shape[2] * shape[3]), 1);
  for (int64_t drawn = 0; drawn < count;) {
    for (const Tensor& noise : make_noise(kShown, device).split(at_once)) {
      samples.narrow(0, drawn, noise.size(0)).copy_((generator(noise) + 1) / 2);
      drawn += noise.size(0);
    }
  }
  return samples;
}

void write_results(const TrainingFlags& flags, nn::Sequential& generator,
                   const Shape& images, const Metrics& metrics) {
  Tensor samples = draw_samples(generator, kSamples, images, flags.device);
  save_npy(samples, flags.out + "/samples.npy");
  samples = samples.narrow(0, 0, kShown).clone();  // Makes room for the grid.
  save_image(samples, flags.out + "/samples.png", {.nrow = kGridSide});
  save_safetensors(generator.state_dict(),
                   flags.out + "/generator.safetensors");
  save_loss_chart({{"discriminator", metrics.column("d_loss")},
                   {"generator", metrics.column("g_loss")}},
                  flags.out + "/losses.svg");
  generator.to(Device::cpu());
  export_onnx(generator, {zeros({1, kNoiseSize, 1, 1})},
              flags.out + "/generator.onnx");
  std::cout << "Wrote samples.png, losses.svg and more to " << flags.out
            << '\n';
}

}  // namespace

Tensor load_gan_images(const TrainingFlags& flags) {
  return open_pictures(flags).squares(flags.image_size.value_or(kSide));
}

void run_gan(const TrainingFlags& flags, const Tensor& images, const Gan& gan,
             const GanStep& step, const Team& team) {
  data::Batches batches({images},
                        {.batch_size = kBatchSize * team.shard().count,
                         .shuffle = true,
                         .seed = flags.seed,
                         .shard = team.shard()});
  TrainingLoop loop{.flags = flags, .columns = {"d_loss", "g_loss"}};
  loop.checkpoint.add("generator", gan.generator);
  loop.checkpoint.add("discriminator", gan.discriminator);
  loop.checkpoint.add("g_optimizer", gan.g_optimizer);
  loop.checkpoint.add("d_optimizer", gan.d_optimizer);
  loop.after_checkpoint = [&](SummaryWriter& log, int64_t steps) {
    // The same noise each time, and none of that which training draws.
    Generator fixed(flags.seed);
    const GeneratorGuard guard(fixed);
    const Tensor samples =
        draw_samples(gan.generator, kShown, images.shape(), flags.device);
    gan.generator.train();
    log.add_image("samples", make_grid(samples, {.nrow = kGridSide}), steps);
  };
  const Metrics metrics = loop.run(
      batches,
      [&](const Tensors& batch) {
        const GanLosses losses = step(batch[0].to(flags.device));
        return std::vector{losses.discriminator.item<double>(),
                           losses.generator.item<double>()};
      },
      team);
  if (team.leads()) {
    write_results(flags, gan.generator, images.shape(), metrics);
  }
}

}  // namespace tandem::demos
