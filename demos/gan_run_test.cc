#include "demos/gan_run.h"

#include <filesystem>

#include "demos/nets.h"
#include "nn/io/test_files.h"

namespace tandem::demos {
namespace {

TEST(GanRun, WritesSamplesInAboutTheMemoryOfTheirFile) {
  constexpr int64_t kLargeSide = 128;
  nn::Sequential generator(nn::ConvTranspose2d(kNoiseSize, 4, 1),
                           nn::Upsample({.scale_factor = kLargeSide}),
                           nn::Conv2d(4, 1, 1));
  nn::Sequential discriminator(nn::Linear(1, 1));
  optim::SGD g_optimizer(generator.parameters());
  optim::SGD d_optimizer(discriminator.parameters());
  const std::string out = test::new_folder();
  reset_peak_memory();
  run_gan({.steps = 1, .out = out, .checkpoint_every = 1},
          zeros({1, 1, kLargeSide, kLargeSide}, {DType::kUInt8}),
          {generator, discriminator, g_optimizer, d_optimizer},
          [](const Tensor&) { return GanLosses{ones({}), ones({})}; });
  EXPECT_LT(memory_stats().peak_bytes,
            1.1 * std::filesystem::file_size(out + "/samples.npy"));
}

}  // namespace
}  // namespace tandem::demos
