// The flags that the training demos share.
//
//   void train(const TrainingFlags& flags);
//
//   int main(int argc, char** argv) {
//     return run_training_main(argc, argv, "Trains a GAN.",
//                              {.epochs = 3, .out = "out/gan"}, train);
//   }
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "tensor/device.h"
#include "tensor/dtype.h"

namespace tandem::demos {

inline constexpr const char* kCheckpointName = "checkpoint.safetensors";

// What a demo learns from. That decides what --data, --epochs and --image_size
// mean, and whether they are allowed.
enum class Input { kPictures, kText, kSimulator };

struct TrainingFlags {
  bool compiled;
  Device device = Device::cpu();
  int64_t epochs;
  std::optional<int64_t> steps;
  uint64_t seed;
  std::string data;  // An absolute path, or empty to find or fetch the data.
  std::string out;   // An absolute path, to a folder that takes files.
  std::optional<int64_t> image_size;
  int64_t checkpoint_every;
  std::string resume;  // The path of a checkpoint, or empty to start afresh.
  Input input = Input::kPictures;
  DType precision = DType::kFloat32;  // Autocast's type in a training step.

  // The step to reach: --steps if it was given, else --epochs' worth.
  int64_t total_steps(int64_t steps_per_epoch) const {
    return steps.value_or(epochs * steps_per_epoch);
  }
};

// The defaults that differ from one demo to the next.
struct TrainingDefaults {
  int epochs = 0;  // Or else `steps`.
  std::string out;
  int64_t min_image_size = 8;
  bool locks_out = true;  // If not, one of several processes takes the OutLock.
  Input input = Input::kPictures;
  int64_t steps = 0;
  int64_t checkpoint_every = 500;
};

// As run_main(), and hands `train` the flags. They are checked first, and --out
// is created, tried and locked, so that a long run does not fail at its end.
int run_training_main(int argc, char** argv, std::string_view usage,
                      const TrainingDefaults& defaults,
                      absl::FunctionRef<void(const TrainingFlags&)> train);

}  // namespace tandem::demos
