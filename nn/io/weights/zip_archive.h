// Reads the members of a ZIP file, through libzip.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "nn/io/file/input_file.h"

struct zip;

namespace tandem::internal {

// Reports errors through `file`, which is open on `path` and must outlive this.
class ZipArchive {
 public:
  // Throws if it is damaged, or would unpack to more than the limit.
  ZipArchive(const InputFile& file, const std::string& path);

  const std::vector<std::string>& names() const { return names_; }
  bool contains(const std::string& name) const;

  // The member's checksum is compared once it has been read to its end.
  std::unique_ptr<InputFile> open(const std::string& name) const;

 private:
  const InputFile& file_;
  std::shared_ptr<zip> zip_;
  std::vector<std::string> names_;
};

}  // namespace tandem::internal
