#include "demos/support/checkpoint_file.h"

#include <filesystem>
#include <iostream>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "demos/support/training_flags.h"

namespace tandem::demos {

namespace fs = std::filesystem;

CheckpointFile::CheckpointFile(const std::string& folder)
    : folder_(folder),
      path_(folder + "/" + kCheckpointName),
      previous_(folder + "/.previous.safetensors") {}

void CheckpointFile::keep_for_good() const {
  std::error_code error;
  if (!fs::exists(path_, error)) {
    return;
  }
  std::string kept;
  for (int number = 1; kept.empty() || fs::exists(kept, error); ++number) {
    kept = absl::StrCat(folder_, "/checkpoint.", number, ".safetensors");
    if (fs::equivalent(path_, kept, error)) {
      return;
    }
  }
  fs::create_hard_link(path_, kept, error);
  if (error) {
    fs::rename(path_, kept);
  }
  std::cout << "Kept an earlier run's checkpoint as " << kept << '\n';
}

void CheckpointFile::hold_previous() {
  std::error_code error;
  fs::remove(previous_, error);  // A run that was killed may have left one.
  fs::create_hard_link(fs::canonical(path_, error), previous_, error);
  holds_previous_ = !error;
}

void CheckpointFile::forget_previous() {
  if (std::error_code gone; std::exchange(holds_previous_, false)) {
    fs::remove(previous_, gone);
  }
}

void CheckpointFile::restore_previous() {
  if (std::exchange(holds_previous_, false)) {
    fs::rename(previous_, fs::canonical(path_));
  }
}

}  // namespace tandem::demos
