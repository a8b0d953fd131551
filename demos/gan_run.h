// What the GAN demos do around their training step: read the pictures, run the
// loop, and write the results.
#pragma once

#include <functional>

#include "demos/support/training_flags.h"
#include "demos/support/training_loop.h"
#include "tandem.h"

namespace tandem::demos {

// uint8 [N, C, side, side], from --data and --image_size.
Tensor load_gan_images(const TrainingFlags& flags);

struct Gan {
  nn::Sequential &generator, &discriminator;
  optim::Optimizer &g_optimizer, &d_optimizer;
};

struct GanLosses {
  Tensor discriminator, generator;
};
using GanStep = std::function<GanLosses(const Tensor& pixels)>;

// Calls `step` with shuffled batches of `images`, 64 for each process. Then it
// writes samples.png, samples.npy, losses.svg, generator.safetensors and
// generator.onnx, and leaves the generator on the CPU.
void run_gan(const TrainingFlags& flags, const Tensor& images, const Gan& gan,
             const GanStep& step, const Team& team = {});

}  // namespace tandem::demos
