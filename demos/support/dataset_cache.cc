#include "demos/support/dataset_cache.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tensor/fail.h"
#include "tensor/runtime/cache_folder.h"

namespace tandem::demos {
namespace {

namespace fs = std::filesystem;

// The script is part of the binary, so the binary may be copied anywhere.
constexpr std::string_view kFetchScript =
#include "demos/support/fetch_dataset.inc"
    ;

fs::path cache_root() {
  if (const auto folder = internal::cache_folder()) {
    return *folder;
  }
  internal::fail(
      "there is no folder to cache data in: set HOME or TANDEM_CACHE, or pass "
      "--data");
}

bool holds(const fs::path& folder, const Dataset& dataset) {
  return std::ranges::all_of(dataset.files, [&](const DatasetFile& file) {
    std::error_code unreadable;
    return fs::is_regular_file(folder / file.name, unreadable);
  });
}

// Runs a program to its end. No shell parses the arguments.
void run(std::vector<std::string> command) {
  std::vector<char*> argv(command.size() + 1, nullptr);
  std::ranges::transform(command, argv.begin(),
                         [](std::string& word) { return word.data(); });
  pid_t child = 0;
  if (const int error = posix_spawnp(&child, argv[0], nullptr, nullptr,
                                     argv.data(), environ)) {
    internal::fail("cannot run ", command[0],
                   " to fetch data: ", std::strerror(error));
  }
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
  }
}

void fetch(const Dataset& dataset, const fs::path& folder) {
  std::vector<std::string> command = {"bash",
                                      "-c",
                                      std::string(kFetchScript),
                                      "fetch_dataset.sh",
                                      folder,
                                      dataset.debian_package,
                                      dataset.upstream_url};
  for (const DatasetFile& file : dataset.files) {
    command.push_back(absl::StrCat(file.name, "=", file.sha256));
  }
  run(std::move(command));
}

}  // namespace

std::string find_or_fetch(const Dataset& dataset) {
  if (holds(dataset.installed_folder, dataset)) {
    return dataset.installed_folder;
  }
  const fs::path cached = cache_root() / "datasets" / dataset.name;
  if (!holds(cached, dataset)) {
    fetch(dataset, cached);
  }
  if (!holds(cached, dataset)) {
    internal::fail("cannot fetch ", dataset.name, " into ", cached.string(),
                   ", for the reasons above. Install Debian's ",
                   dataset.debian_package, ", or download the files from ",
                   dataset.upstream_url, " and pass their folder as --data");
  }
  return cached;
}

}  // namespace tandem::demos
