#include "demos/support/training_flags.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <iostream>
#include <system_error>
#include <vector>

#include "absl/flags/commandlineflag.h"
#include "absl/flags/flag.h"
#include "absl/flags/reflection.h"
#include "demos/support/cli.h"
#include "demos/support/device_flag.h"
#include "demos/support/out_lock.h"
#include "demos/support/precision_flag.h"
#include "nn/io/file/atomic_file.h"
#include "tandem.h"
#include "tensor/fail.h"

ABSL_FLAG(std::string, mode, "compiled",
          "How to run a step: compiled or eager.");
ABSL_FLAG(std::optional<int>, epochs, std::nullopt,
          "Passes over the training set.");
ABSL_FLAG(std::optional<int64_t>, steps, std::nullopt,
          "The total number of steps to reach. Overrides --epochs.");
ABSL_FLAG(uint64_t, seed, 0,
          "Seeds the weights, the order of the data and all noise.");
ABSL_FLAG(std::string, data, "",
          "A folder of pictures or of IDX files. Without it, Fashion-MNIST is "
          "fetched once.");
ABSL_FLAG(
    std::optional<int64_t>, image_size, std::nullopt,
    "The side that pictures are resized and cropped to: a multiple of 4.");
ABSL_FLAG(int64_t, checkpoint_every, 500, "Steps between checkpoints.");
ABSL_FLAG(
    std::string, resume, "",
    "Goes on from the checkpoint in --out, or from the one that it names.");
ABSL_FLAG(std::string, out, "out",
          "The folder for the results. It is created if need be.");
ABSL_FLAG(bool, profile, false,
          "Prints the time of each kernel, and writes trace.json to --out.");

namespace tandem::demos {
namespace {

bool is_compiled(const std::string& mode) {
  if (mode != "compiled" && mode != "eager") {
    internal::fail("--mode must be compiled or eager, but is '", mode, "'");
  }
  return mode == "compiled";
}

int64_t positive(std::string_view flag, int64_t value) {
  if (value < 1) {
    internal::fail(flag, " must be at least 1, but is ", value);
  }
  return value;
}

std::string existing_folder(const std::string& data) {
  std::string folder = user_path(data);
  std::error_code error;
  if (!std::filesystem::is_directory(folder, error)) {
    internal::fail("--data must be a folder, but is ", folder, ": ",
                   error ? error.message() : "it is a file");
  }
  return folder;
}

std::string existing_file(const std::string& data) {
  std::string path = user_path(data);
  std::error_code error;
  if (std::filesystem::is_directory(path, error) || error) {
    internal::fail("--data must be a text file, but is ", path, ": ",
                   error ? error.message() : "it is a folder");
  }
  return path;
}

std::string writable_folder(const std::string& out) {
  if (out.empty()) {
    internal::fail("--out must name a folder, but is empty");
  }
  std::string folder = user_path(out);
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) {
    internal::fail("--out: cannot create the folder ", folder, ": ",
                   error.message());
  }
  // Only writing tells: permissions say nothing of root, or of the file system.
  std::string probe = folder + "/.probe-XXXXXX";
  const int descriptor = mkstemp(probe.data());
  if (descriptor < 0) {
    internal::fail("--out: cannot write to ", folder, ": ",
                   std::strerror(errno));
  }
  close(descriptor);
  unlink(probe.c_str());
  return folder;
}

std::optional<int64_t> checked_side(std::optional<int64_t> side,
                                    int64_t least) {
  if (side && (*side < least || *side > 4096 || *side % 4 != 0)) {
    internal::fail("--image_size must be a multiple of 4 from ", least,
                   " to 4096, but is ", *side);
  }
  return side;
}

std::string checkpoint_path(const std::string& resume, const std::string& out) {
  if (resume.empty() || resume == "false") {
    return "";
  }
  const std::string path = user_path(resume == "true" ? out : resume);
  std::error_code missing;
  return resume == "true" || std::filesystem::is_directory(path, missing)
             ? path + "/" + kCheckpointName
             : path;
}

FlagHelp help_for(const TrainingDefaults& defaults) {
  const std::string steps = std::to_string(defaults.steps);
  switch (defaults.input) {
    case Input::kText:
      return {{"data", "A text file. Without it, Tandem's own sources."},
              {"image_size", ""},
              {"steps", "The total number of steps to reach: " + steps +
                            ", unless --epochs is given. Overrides that."}};
    case Input::kSimulator:
      return {{"data", ""},
              {"epochs", ""},
              {"image_size", ""},
              {"steps", "The steps in the simulator, by default " + steps +
                            ", after which it gives up."}};
    default:
      return {};
  }
}

TrainingFlags checked_flags(const TrainingDefaults& defaults) {
  for (const auto& [name, help] : help_for(defaults)) {
    const absl::CommandLineFlag& flag = *absl::FindCommandLineFlag(name);
    if (help.empty() && flag.CurrentValue() != flag.DefaultValue()) {
      internal::fail("--", name, " does not apply to this demo");
    }
  }
  const std::optional<int> epochs = absl::GetFlag(FLAGS_epochs);
  std::optional<int64_t> steps = absl::GetFlag(FLAGS_steps);
  if (!steps && !epochs) {
    steps = defaults.steps;
  }
  const std::string data = absl::GetFlag(FLAGS_data);
  const auto existing =
      defaults.input == Input::kText ? existing_file : existing_folder;
  TrainingFlags flags{
      .compiled = is_compiled(absl::GetFlag(FLAGS_mode)),
      .device = device_from_flag(),
      .epochs = positive("--epochs", epochs.value_or(1)),
      .steps = steps ? positive("--steps", *steps) : steps,
      .seed = absl::GetFlag(FLAGS_seed),
      .data = data.empty() ? data : existing(data),
      .image_size = checked_side(absl::GetFlag(FLAGS_image_size),
                                 defaults.min_image_size),
      .checkpoint_every =
          positive("--checkpoint_every", absl::GetFlag(FLAGS_checkpoint_every)),
      .resume = checkpoint_path(absl::GetFlag(FLAGS_resume),
                                absl::GetFlag(FLAGS_out)),
      .input = defaults.input,
      .precision = precision_from_flag(),
  };
  // Last, so that a mistake elsewhere leaves no folder behind.
  flags.out = writable_folder(absl::GetFlag(FLAGS_out));
  return flags;
}

// Abseil lets only a bool go without a value, and --resume may have a path.
std::vector<char*> with_resume_spelled_out(int argc, char** argv) {
  static char spelled_out[] = "--resume=true";
  std::vector<char*> words(argv, argv + argc);
  for (int i = 1; i < argc; ++i) {
    const std::string_view word = argv[i];
    if ((word == "--resume" || word == "-resume") &&
        (i + 1 == argc || argv[i + 1][0] == '-')) {
      words[i] = spelled_out;
    }
  }
  return words;
}

}  // namespace

int run_training_main(int argc, char** argv, std::string_view usage,
                      const TrainingDefaults& defaults,
                      absl::FunctionRef<void(const TrainingFlags&)> train) {
  if (defaults.epochs > 0) {
    absl::SetFlag(&FLAGS_epochs, defaults.epochs);
  }
  absl::SetFlag(&FLAGS_checkpoint_every, defaults.checkpoint_every);
  absl::SetFlag(&FLAGS_out, defaults.out);
  std::vector<char*> words = with_resume_spelled_out(argc, argv);
  const auto body = [&] {
    const TrainingFlags flags = checked_flags(defaults);
    std::optional<OutLock> lock;
    if (defaults.locks_out) {
      lock.emplace(flags.out);
    }
    std::optional<Profiler> profiler;
    if (absl::GetFlag(FLAGS_profile)) {
      profiler.emplace();
    }
    train(flags);
    if (profiler) {
      std::cout << profiler->table();
      internal::write_file("--profile", flags.out + "/trace.json",
                           profiler->chrome_trace());
      std::cout << "Wrote trace.json to " << flags.out << '\n';
    }
  };
  return run_main(argc, words.data(), usage, body, help_for(defaults));
}

}  // namespace tandem::demos
