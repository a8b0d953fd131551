// What the two classifier demos do around their training step. A `Source` is
// Batches or a DataLoader, of pixels and labels.
#pragma once

#include <functional>
#include <iostream>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "demos/support/class_names.h"
#include "demos/support/training_loop.h"
#include "tandem.h"

namespace tandem::demos {

struct Classifier {
  nn::Module& model;
  optim::Optimizer& optimizer;
  optim::LRScheduler& schedule;
  std::vector<std::string> classes;
};

using ClassifierStep =
    std::function<Tensor(const Tensor& pixels, const Tensor& labels)>;

// Trains, and then writes model.safetensors and classes.txt.
template <class Source>
void run_classifier(const TrainingFlags& flags, Source& batches,
                    const Classifier& classifier, const ClassifierStep& step) {
  TrainingLoop loop{.flags = flags, .columns = {"lr", "loss"}};
  loop.checkpoint.add("model", classifier.model);
  loop.checkpoint.add("optimizer", classifier.optimizer);
  const ScheduleProgress progress{classifier.schedule};
  loop.checkpoint.add("schedule", progress);
  const ClassNames classes{classifier.classes};
  loop.checkpoint.add(ClassNames::kPart, classes);
  loop.run(batches, [&](const Tensors& batch) {
    const double rate = classifier.optimizer.lr();
    return std::vector{rate, step(batch[0], batch[1]).item<double>()};
  });

  save_safetensors(classifier.model.state_dict(),
                   flags.out + "/model.safetensors");
  classes.save_text(flags.out);
  std::cout << "Wrote model.safetensors, classes.txt and more to " << flags.out
            << '\n';
}

// Writes model.onnx. It leaves the model on the CPU.
inline void export_classifier(const TrainingFlags& flags, nn::Layer& model,
                              int64_t channels, int64_t side) {
  model.to(Device::cpu());
  export_onnx(model, {zeros({1, channels, side, side})},
              flags.out + "/model.onnx");
}

template <class Source>
void print_accuracy(Source& batches,
                    const std::function<Tensor(const Tensor&)>& logits_of) {
  const NoGradGuard no_grad;
  double correct = 0;
  double count = 0;
  for (const Tensors& batch : batches) {
    const Tensor guesses = logits_of(batch[0]).argmax(1).to(Device::cpu());
    correct += (guesses == batch[1]).sum().item<double>();
    count += batch[1].size(0);
  }
  std::cout << absl::StrFormat("Test accuracy: %.2f%%\n",
                               100 * correct / count);
}

}  // namespace tandem::demos
