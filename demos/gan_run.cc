#include "demos/gan_run.h"

#include <iostream>
#include <vector>

#include "absl/strings/str_cat.h"
#include "demos/nets.h"
#include "demos/support/fashion_mnist.h"
#include "demos/support/image_grid.h"
#include "demos/support/metrics.h"
#include "demos/support/progress.h"

namespace tandem::demos {
namespace {

constexpr int64_t kBatchSize = 64;
constexpr int64_t kSamples = 2000;
constexpr int64_t kGridSide = 10;

// [2000, 1, 28, 28], in [0, 1].
Tensor draw_samples(nn::Sequential& generator, Device device) {
  const NoGradGuard no_grad;
  generator.eval();
  std::vector<Tensor> parts;
  for (int64_t drawn = 0; drawn < kSamples; drawn += 100) {
    parts.push_back((generator(make_noise(100, device)) + 1) / 2);
  }
  return cat(parts);
}

}  // namespace

void run_gan(const TrainingFlags& flags, nn::Sequential& generator,
             const GanStep& step) {
  data::Batches batches({load_fashion_mnist(Split::kTrain, flags.data).images},
                        {.batch_size = kBatchSize});
  const int64_t steps = flags.total_steps(batches.per_epoch());
  Metrics metrics({"step", "epoch", "d_loss", "g_loss"});
  Progress progress(steps);
  for (int64_t i = 0; i < steps; ++i) {
    const Tensor pixels = batches.at(i)[0].to(flags.device);
    const GanLosses losses = step(pixels);
    const auto d_loss = losses.discriminator.item<double>();
    const auto g_loss = losses.generator.item<double>();
    const int64_t epoch = i / batches.per_epoch() + 1;
    metrics.add({i + 1, epoch, d_loss, g_loss});
    progress.advance(pixels.size(0), absl::StrCat("epoch ", epoch),
                     {{"d_loss", d_loss}, {"g_loss", g_loss}});
  }
  progress.finish();

  const Tensor samples = draw_samples(generator, flags.device);
  metrics.save(flags.out + "/metrics.csv");
  save_npy(samples, flags.out + "/samples.npy");
  save_image(image_grid(samples.narrow(0, 0, kGridSide * kGridSide), kGridSide),
             flags.out + "/samples.png");
  std::cout << "Wrote samples.png, samples.npy and metrics.csv to " << flags.out
            << '\n';
}

}  // namespace tandem::demos
