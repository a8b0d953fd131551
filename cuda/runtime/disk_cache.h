// Keeps compiled kernels from one process to the next, a file for each.
//
// Cached code gets executed, so the folder is used only if this user owns it
// and no one else has access. Any failure is a cache miss, never an error.
#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace tandem::internal::cuda {

class DiskCache {
 public:
  // Creates the folder if need be. With an empty path it keeps nothing. Beyond
  // `max_bytes`, it deletes the files that were used longest ago. That reads
  // the whole folder, so it does so only after each sixteenth of `max_bytes`
  // stored.
  explicit DiskCache(std::filesystem::path folder,
                     uintmax_t max_bytes = 256 << 20);

  std::optional<std::string> find(std::string_view key) const;
  void store(std::string_view key, std::string_view value) const;

 private:
  std::filesystem::path file_for(std::string_view key) const;
  void trim() const;

  std::filesystem::path folder_;  // Empty if it cannot be used.
  uintmax_t max_bytes_;
  mutable std::atomic<intmax_t> bytes_until_trim_ = 0;
};

}  // namespace tandem::internal::cuda
