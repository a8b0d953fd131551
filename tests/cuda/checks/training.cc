// A short run with the default settings, TF32 included, that must learn.
#include "tests/cuda/checks/device.h"

namespace tandem::test {
namespace {

using Training = OnGpu;

// Noise, with one quarter of each image a little brighter: that is its label.
Tensors draw_batch() {
  const Tensor labels = randint(0, 4, {32}, {.device = kGpu});
  const Tensor quarters = arange(4, {.device = kGpu}).reshape({1, 2, 1, 2, 1});
  const Tensor images = randn({32, 2, 4, 2, 4}, {.device = kGpu}) +
                        2 * (labels.reshape({32, 1, 1, 1, 1}) == quarters);
  return {images.reshape({32, 1, 8, 8}), labels};
}

TEST_F(Training, AClassifierLearns) {
  cuda::set_settings({});
  nn::Sequential model(nn::Conv2d(1, 8, 3, {.padding = 1}), nn::BatchNorm2d(8),
                       nn::ReLU(), nn::MaxPool2d(2), nn::Flatten(),
                       nn::Linear(128, 4));
  model.to(kGpu);
  optim::Adam optimizer(model.parameters(), {.lr = 1e-2});
  auto step = compile([&](const Tensors& batch) {
    optimizer.zero_grad();
    nn::cross_entropy(model(batch[0]), batch[1]).backward();
    optimizer.step();
  });
  for (int i = 0; i < 40; ++i) {
    step(draw_batch());
  }
  model.eval();
  const Tensors test = draw_batch();
  EXPECT_GE((model(test[0]).argmax(1) == test[1]).sum().item<int>(), 30);
  EXPECT_EQ(step.stats().graph_breaks, 0);
}

}  // namespace
}  // namespace tandem::test
