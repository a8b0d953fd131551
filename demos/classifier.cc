// Trains a small convolutional classifier on Fashion-MNIST.
//
// The learning rate changes on every step, and the compiled step follows it
// without compiling again: numbers are arguments of a plan, not part of it.
#include <cmath>
#include <iostream>
#include <numbers>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "demos/nets.h"
#include "demos/support/fashion_mnist.h"
#include "demos/support/metrics.h"
#include "demos/support/progress.h"
#include "demos/support/training_flags.h"
#include "tandem.h"

namespace tandem::demos {
namespace {

constexpr double kPeakRate = 1e-3;

double accuracy(nn::Sequential& model, const LabelledImages& test,
                Device device) {
  const NoGradGuard no_grad;
  model.eval();
  data::Batches batches({test.images.to(device), test.labels.to(device)},
                        {.batch_size = 100, .shuffle = false});
  double correct = 0;
  for (int64_t i = 0; i < batches.per_epoch(); ++i) {
    const std::vector<Tensor> batch = batches.at(i);
    correct += (model(scale_pixels(batch[0])).argmax(1) == batch[1])
                   .sum()
                   .item<double>();
  }
  return correct / test.labels.size(0);
}

void train(const TrainingFlags& flags) {
  const LabelledImages training = load_fashion_mnist(Split::kTrain, flags.data);
  const LabelledImages test = load_fashion_mnist(Split::kTest, flags.data);
  manual_seed(flags.seed);
  nn::Sequential model = make_classifier();
  model.to(flags.device);
  optim::Adam optimizer(model.parameters());

  const auto step = [&](const Tensor& pixels, const Tensor& labels) {
    optimizer.zero_grad();
    Tensor loss = nn::cross_entropy(model(scale_pixels(pixels)), labels);
    loss.backward();
    optimizer.step();
    return loss;
  };
  auto compiled_step = compile(step);

  data::Batches batches(
      {training.images.to(flags.device), training.labels.to(flags.device)},
      {.batch_size = 64});
  const int64_t steps = flags.total_steps(batches.per_epoch());
  Metrics metrics({"step", "epoch", "lr", "loss"});
  Progress progress(steps);
  for (int64_t i = 0; i < steps; ++i) {
    optimizer.set_lr(kPeakRate * (1 + std::cos(std::numbers::pi * i / steps)) /
                     2);
    const std::vector<Tensor> batch = batches.at(i);
    const auto loss = (flags.compiled ? compiled_step(batch[0], batch[1])
                                      : step(batch[0], batch[1]))
                          .item<double>();
    const int64_t epoch = i / batches.per_epoch() + 1;
    metrics.add({i + 1, epoch, optimizer.lr(), loss});
    progress.advance(batch[0].size(0), absl::StrCat("epoch ", epoch),
                     {{"loss", loss}});
  }
  progress.finish();

  metrics.save(flags.out + "/metrics.csv");
  std::cout << "Wrote metrics.csv to " << flags.out << '\n';
  if (flags.compiled) {
    std::cout << compiled_step.stats() << '\n';
  }
  std::cout << absl::StrFormat("Test accuracy: %.2f%%\n",
                               100 * accuracy(model, test, flags.device));
}

}  // namespace
}  // namespace tandem::demos

int main(int argc, char** argv) {
  return tandem::demos::run_training_main(
      argc, argv, "Trains a classifier on Fashion-MNIST.",
      {.epochs = 5, .out = "out/classifier"}, tandem::demos::train);
}
