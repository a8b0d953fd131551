// Trains a small convolutional classifier, by default on Fashion-MNIST.
//
// The learning rate changes on every step, and the compiled step follows it
// without compiling again: numbers are arguments of a plan, not part of it.
#include <algorithm>
#include <iostream>

#include "demos/classifier_run.h"
#include "demos/nets.h"
#include "demos/support/pictures.h"
#include "demos/support/training_flags.h"
#include "tandem.h"

namespace tandem::demos {
namespace {

void train(const TrainingFlags& flags) {
  const auto [training, test] = open_labelled_pictures(flags);
  const int64_t side = flags.image_size.value_or(kSide);
  const Tensor images = training.squares(side);
  const Tensor test_images = test.squares(side);
  const int64_t channels = std::max(images.size(1), test_images.size(1));
  const auto prepare = [&](const Tensor& pixels) {
    return scale_pixels(pixels.to(flags.device).expand({-1, channels, -1, -1}));
  };

  manual_seed(flags.seed);
  nn::Sequential model =
      make_classifier({channels, side}, std::ssize(training.classes()));
  model.to(flags.device);
  data::Batches batches({images, training.labels()},
                        {.batch_size = 64, .shuffle = true});
  optim::Adam optimizer(model.parameters());
  optim::WarmupCosineLR schedule(optimizer, 0,
                                 flags.total_steps(batches.per_epoch()));

  const auto step = [&](const Tensor& pixels, const Tensor& labels) {
    const AutocastGuard autocast(flags.precision);
    optimizer.zero_grad();
    Tensor loss =
        nn::cross_entropy(model(prepare(pixels)), labels.to(flags.device));
    loss.backward();
    optimizer.step();
    schedule.step();
    return loss;
  };
  auto compiled_step = compile(step, {.enabled = flags.compiled});

  run_classifier(flags, batches,
                 {model, optimizer, schedule, training.classes()},
                 std::ref(compiled_step));
  std::cout << compiled_step.stats() << '\n';
  model.eval();
  data::Batches tests({test_images, test.labels()}, {.batch_size = 100});
  print_accuracy(tests,
                 [&](const Tensor& pixels) { return model(prepare(pixels)); });
  export_classifier(flags, model, channels, side);
}

}  // namespace
}  // namespace tandem::demos

int main(int argc, char** argv) {
  return tandem::demos::run_training_main(
      argc, argv, "Trains a classifier, by default on Fashion-MNIST.",
      {.epochs = 5, .out = "out/classifier"}, tandem::demos::train);
}
