// Keeps compiled kernels from one process to the next, a file for each.
//
// What it holds gets run, so it uses the folder only if that is this user's and
// closed to others. Whatever goes wrong is a miss, never an error.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace tandem::internal::cuda {

class DiskCache {
 public:
  // Creates the folder if need be. With an empty path it keeps nothing.
  explicit DiskCache(std::filesystem::path folder);

  std::optional<std::string> find(std::string_view key) const;
  void store(std::string_view key, std::string_view value) const;

 private:
  std::filesystem::path file_for(std::string_view key) const;

  std::filesystem::path folder_;  // Empty if it cannot be used.
};

}  // namespace tandem::internal::cuda
