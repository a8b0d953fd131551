// A file that appears whole or not at all.
//
// The bytes go to a temporary file beside the destination, which commit()
// syncs to disk and renames. After a crash, a full disk or an exception, the
// path holds either all of the new contents or the old ones, untouched. If a
// killed process leaves its temporary file, the next save of that path removes
// it.
//
//   AtomicFile file("save_npy", path);
//   file.write(header);
//   file.write(data);
//   file.commit();
#pragma once

#include <string>
#include <string_view>

namespace tandem::internal {

// Each method throws an Error that names `operation`, `path` and the cause.
class AtomicFile {
 public:
  // The folder must exist. A symbolic link to a file is written through, and a
  // file that is replaced keeps its permissions.
  AtomicFile(std::string_view operation, const std::string& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  // Discards what was written, unless it was committed.
  ~AtomicFile();

  void write(std::string_view bytes);
  void commit();

 private:
  [[noreturn]] void fail(std::string_view cause) const;

  std::string error_prefix_;
  std::string destination_;
  std::string temporary_;  // Its name, while it has one of its own.
  int descriptor_ = -1;
};

// Atomically replaces the contents of `path` with `bytes`.
void write_file(std::string_view operation, const std::string& path,
                std::string_view bytes);

}  // namespace tandem::internal
