// Fine-tunes a pretrained ResNet-18 on your own pictures, with a new last layer
// for their classes. The result loads in timm and torchvision.
#include <algorithm>
#include <iostream>
#include <string>

#include "absl/flags/flag.h"
#include "demos/classifier_run.h"
#include "demos/resnet.h"
#include "demos/support/cli.h"
#include "demos/support/pictures.h"
#include "demos/support/training_flags.h"
#include "tandem.h"

ABSL_FLAG(std::string, weights, "",
          "A ResNet-18's weights as .pth, safetensors or .npz, such as those "
          "of timm/resnet18.a1_in1k on Hugging Face.");

namespace tandem::demos {
namespace {

constexpr int64_t kBatchSize = 32;

// All but the last layer, which was for other classes.
void load_backbone(ResNet18& model, const std::string& path) {
  if (path.empty()) {
    throw Error(
        "--weights must name a ResNet-18's weights, such as those of "
        "timm/resnet18.a1_in1k on Hugging Face");
  }
  StateDict state = load_weights(user_path(path));
  state["fc.weight"] = model.fc.weight;
  state["fc.bias"] = model.fc.bias;
  try {
    model.load_state_dict(state);
  } catch (const Error& error) {
    throw Error("--weights: " + path + " is not a ResNet-18: " + error.what());
  }
}

// In training, each use of a picture sees another part of it, perhaps mirrored.
data::DataLoader load(const Pictures& pictures, int64_t side, bool training) {
  return {pictures.size(),
          [&pictures, side, training](int64_t i) -> Tensors {
            const Tensor image = data::resize(pictures.image(i), side * 8 / 7);
            const Tensor part =
                training ? data::random_hflip(data::random_crop(image, side))
                         : data::center_crop(image, side);
            return {part.expand({3, -1, -1}), pictures.labels()[i]};
          },
          {.batch_size = kBatchSize, .shuffle = training, .num_workers = 2}};
}

void train(const TrainingFlags& flags) {
  const auto [training, test] = open_labelled_pictures(flags);
  const int64_t side =
      flags.image_size.value_or(training.is_folder() ? 224 : 64);
  std::cout << training.size() << " pictures of " << training.classes().size()
            << " classes, and " << test.size() << " to test on\n";

  manual_seed(flags.seed);
  ResNet18 model(std::ssize(training.classes()));
  if (flags.resume.empty()) {
    load_backbone(model, absl::GetFlag(FLAGS_weights));
  }
  model.to(flags.device);
  const auto logits_of = [&](const Tensor& pixels) {
    // The pretrained weights expect ImageNet's means and deviations.
    return model(data::normalize(pixels.to(flags.device), {0.485, 0.456, 0.406},
                                 {0.229, 0.224, 0.225}));
  };

  // The new layer has everything to learn, and the others little.
  Tensors backbone = model.parameters();
  std::erase_if(backbone, [&](const Tensor& parameter) {
    return parameter.is_same(model.fc.weight) ||
           parameter.is_same(model.fc.bias);
  });
  optim::AdamW optimizer(backbone, {.lr = 5e-4});
  optimizer.add_param_group({.params = model.fc.parameters(), .lr = 5e-3});
  data::DataLoader batches = load(training, side, /*training=*/true);
  const int64_t steps = flags.total_steps(batches.per_epoch());
  optim::WarmupCosineLR schedule(optimizer, steps / 10, steps);

  const auto step = [&](const Tensor& pixels, const Tensor& labels) {
    const AutocastGuard autocast(flags.precision);
    optimizer.zero_grad();
    Tensor loss = nn::cross_entropy(logits_of(pixels), labels.to(flags.device));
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
  data::DataLoader tests = load(test, side, /*training=*/false);
  print_accuracy(tests, logits_of);
  export_classifier(flags, model, 3, side);
}

}  // namespace
}  // namespace tandem::demos

int main(int argc, char** argv) {
  // Batch norm needs a last feature map of more than one pixel.
  return tandem::demos::run_training_main(
      argc, argv, "Fine-tunes a pretrained ResNet-18 on your pictures.",
      {.epochs = 3, .out = "out/finetune", .min_image_size = 36},
      tandem::demos::train);
}
