// A file is named after its key's checksum. It holds a checksum of the rest,
// the key's length, the whole key and the value. So two keys of one name
// displace each other, but are never confused.
#include "cuda/disk_cache.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <sstream>
#include <utility>

#include "absl/crc/crc32c.h"
#include "absl/strings/str_cat.h"

namespace tandem::internal::cuda {
namespace {

namespace fs = std::filesystem;

constexpr size_t kChecksumSize = 8;

std::string checksum(std::string_view text) {
  return absl::StrCat(absl::Hex(
      static_cast<uint32_t>(absl::ComputeCrc32c(text)), absl::kZeroPad8));
}

std::string heading(std::string_view key) {
  return absl::StrCat(" ", key.size(), "\n", key);
}

bool make_private(const fs::path& folder) {
  std::error_code ignored;
  fs::create_directories(folder.parent_path(), ignored);
  mkdir(folder.c_str(), S_IRWXU);
  struct stat status{};
  return lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
         status.st_uid == geteuid() &&
         (status.st_mode & (S_IRWXG | S_IRWXO)) == 0;
}

}  // namespace

DiskCache::DiskCache(fs::path folder) {
  if (!folder.empty() && make_private(folder)) {
    folder_ = std::move(folder);
  }
}

std::optional<std::string> DiskCache::find(std::string_view key) const {
  if (folder_.empty()) {
    return std::nullopt;
  }
  std::ostringstream read;
  read << std::ifstream(file_for(key), std::ios::binary).rdbuf();
  const std::string_view file = read.view();
  const std::string_view rest =
      file.substr(std::min(kChecksumSize, file.size()));
  const std::string expected = heading(key);
  if (!rest.starts_with(expected) || !file.starts_with(checksum(rest))) {
    return std::nullopt;
  }
  return std::string(rest.substr(expected.size()));
}

void DiskCache::store(std::string_view key, std::string_view value) const {
  if (folder_.empty()) {
    return;
  }
  std::string temporary = folder_ / ".new-XXXXXX";
  const int descriptor = mkstemp(temporary.data());
  if (descriptor < 0) {
    return;
  }
  const std::string rest = absl::StrCat(heading(key), value);
  const std::string file = checksum(rest) + rest;
  const bool written =
      write(descriptor, file.data(), file.size()) == std::ssize(file);
  if (close(descriptor) != 0 || !written ||
      rename(temporary.c_str(), file_for(key).c_str()) != 0) {
    unlink(temporary.c_str());
  }
}

fs::path DiskCache::file_for(std::string_view key) const {
  return folder_ / checksum(key);
}

}  // namespace tandem::internal::cuda
