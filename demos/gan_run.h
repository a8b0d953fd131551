// What the GAN demos do around their training step: feed it batches, show its
// losses, and write the results.
#pragma once

#include <functional>

#include "demos/support/training_flags.h"
#include "tandem.h"

namespace tandem::demos {

struct GanLosses {
  Tensor discriminator, generator;
};

using GanStep = std::function<GanLosses(const Tensor& pixels)>;

// Calls `step` with shuffled uint8 batches of Fashion-MNIST, and then writes
// metrics.csv, samples.png and samples.npy.
void run_gan(const TrainingFlags& flags, nn::Sequential& generator,
             const GanStep& step);

}  // namespace tandem::demos
