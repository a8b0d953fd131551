// Where NVIDIA's libraries may be.
#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "absl/strings/str_split.h"
#include "cuda/api/libraries.h"
#include "tensor/runtime/cache_folder.h"

namespace tandem::internal::cuda {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

Paths listed_in(const char* variable) {
  const char* list = std::getenv(variable);
  Paths paths;
  for (std::string_view path :
       absl::StrSplit(list != nullptr ? list : "", ':', absl::SkipEmpty())) {
    paths.emplace_back(path);
  }
  return paths;
}

Paths children(const fs::path& folder, std::string_view prefix = "") {
  Paths found;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->path().filename().string().starts_with(prefix)) {
      found.push_back(entry->path());
    }
  }
  std::ranges::sort(found);
  return found;
}

class Folders {
 public:
  void add(const fs::path& folder) {
    std::error_code unreadable;
    if (fs::is_directory(folder, unreadable) &&
        std::ranges::count(paths, folder) == 0) {
      paths.push_back(folder);
    }
  }

  // pip puts each wheel's libraries in nvidia/NAME/lib.
  void add_wheels(const fs::path& packages) {
    for (const fs::path& wheel : children(packages / "nvidia")) {
      add(wheel / "lib");
    }
  }

  void add_python(const fs::path& prefix) {
    for (const fs::path& python : children(prefix / "lib", "python3")) {
      add_wheels(python / "site-packages");
      add_wheels(python / "dist-packages");
    }
  }

  void add_prefix(const fs::path& prefix) {
    add(prefix / "lib");
    add(prefix / "lib64");
    add_python(prefix);
  }

  Paths paths;
};

}  // namespace

Paths library_folders() {
  Folders folders;
  for (const fs::path& chosen : listed_in("TANDEM_CUDA_PATH")) {
    folders.paths.push_back(chosen);  // Even if absent, for errors to show.
    folders.add_prefix(chosen);
    folders.add_wheels(chosen);
  }
  folders.paths.emplace_back();
  if (const auto cache = cache_folder()) {
    folders.add_prefix(*cache / "cuda");
  }
  for (const char* variable : {"CUDA_HOME", "CONDA_PREFIX", "VIRTUAL_ENV"}) {
    for (const fs::path& prefix : listed_in(variable)) {
      folders.add_prefix(prefix);
    }
  }
  for (const fs::path& bin : listed_in("PATH")) {
    if (std::error_code unreadable;
        bin.is_absolute() && fs::exists(bin / "python3", unreadable)) {
      folders.add_python((bin / "python3").parent_path().parent_path());
    }
  }
  for (const fs::path& home : listed_in("HOME")) {
    folders.add_python(home / ".local");
  }
  folders.add_python("/usr/local");
  folders.add_prefix("/usr/local/cuda");
  return folders.paths;
}

}  // namespace tandem::internal::cuda
