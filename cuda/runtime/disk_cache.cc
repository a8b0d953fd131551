// A file is named after its key's checksum. It holds a checksum of the rest,
// the key's length, the whole key and the value. So two keys whose checksums
// collide evict each other, but are never confused.
#include "cuda/runtime/disk_cache.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <tuple>
#include <utility>
#include <vector>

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

DiskCache::DiskCache(fs::path folder, uintmax_t max_bytes)
    : max_bytes_(max_bytes) {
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
  std::error_code ignored;
  fs::last_write_time(file_for(key), fs::file_time_type::clock::now(), ignored);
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
  bytes_until_trim_ -= std::ssize(file);
  if (bytes_until_trim_ < 0) {
    bytes_until_trim_ = static_cast<intmax_t>(max_bytes_ / 16);
    trim();
  }
}

// Other processes may be deleting files too.
void DiskCache::trim() const {
  std::vector<std::tuple<fs::file_time_type, uintmax_t, fs::path>> files;
  uintmax_t total = 0;
  std::error_code error;
  for (fs::directory_iterator file(folder_, error), end; file != end;
       file.increment(error)) {
    if (const uintmax_t bytes = file->file_size(error); !error) {
      files.emplace_back(file->last_write_time(error), bytes, file->path());
      total += bytes;
    }
  }
  std::ranges::sort(files);
  for (const auto& [time, bytes, path] : files) {
    if (total > max_bytes_) {
      fs::remove(path, error);
      total -= bytes;
    }
  }
}

fs::path DiskCache::file_for(std::string_view key) const {
  return folder_ / checksum(key);
}

}  // namespace tandem::internal::cuda
