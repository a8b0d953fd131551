#include "nn/io/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "tensor/fail.h"

namespace tandem::internal {
namespace {

namespace fs = std::filesystem;

// Makes a rename in `folder` survive a power cut. Some file systems cannot, and
// the file is whole either way, so a failure is no error.
void sync_folder(const fs::path& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor >= 0) {
    fsync(descriptor);
    close(descriptor);
  }
}

}  // namespace

AtomicFile::AtomicFile(std::string_view operation, const std::string& path)
    : error_prefix_(absl::StrCat(operation, ": cannot write ", path, ": ")) {
  if (path.empty()) {
    fail("the path is empty");
  }
  std::error_code error;
  destination_ = fs::weakly_canonical(fs::current_path(error) / path, error);
  if (error) {
    fail(error.message());
  }

  // A rename would replace even a device such as /dev/null.
  struct stat old = {};
  const bool replaces = stat(destination_.c_str(), &old) == 0;
  if (replaces && !S_ISREG(old.st_mode)) {
    fail(S_ISDIR(old.st_mode) ? "it is a directory"
                              : "it is not a regular file");
  }

  // A name is taken if a killed process had our id, or one on another host has.
  static std::atomic<int64_t> count = 0;
  do {
    temporary_ = fs::path(destination_)
                     .replace_filename(absl::StrCat(".tandem-", getpid(), "-",
                                                    count++, ".tmp"));
    descriptor_ =
        open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  } while (descriptor_ < 0 && errno == EEXIST);
  if (descriptor_ < 0) {
    fail(errno == ENOENT ? "its folder does not exist" : std::strerror(errno));
  }
  if (replaces) {
    fchmod(descriptor_, old.st_mode & ACCESSPERMS);
  }
}

AtomicFile::~AtomicFile() {
  close(descriptor_);
  if (!temporary_.empty()) {
    unlink(temporary_.c_str());
  }
}

void AtomicFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno != EINTR) {
      fail(std::strerror(errno));
    }
  }
}

void AtomicFile::commit() {
  if (fsync(descriptor_) != 0 ||
      rename(temporary_.c_str(), destination_.c_str()) != 0) {
    fail(std::strerror(errno));
  }
  temporary_.clear();
  sync_folder(fs::path(destination_).parent_path());
}

void AtomicFile::fail(std::string_view cause) const {
  internal::fail(error_prefix_, cause);
}

}  // namespace tandem::internal
