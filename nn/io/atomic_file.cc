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

constexpr const char* kOwnDescriptors = "/proc/self/fd/";

// Calls `create` with fresh names beside `destination` until it succeeds, and
// returns that name, or "" with errno set. A name is taken if a killed process
// had our id, or if one on another host has.
template <class Create>
std::string claim_name(fs::path destination, Create create) {
  static std::atomic<int64_t> count = 0;
  do {
    destination.replace_filename(
        absl::StrCat(".tandem-", getpid(), "-", count++, ".tmp"));
    if (create(destination.c_str()) >= 0) {
      return destination;
    }
  } while (errno == EEXIST);
  return "";
}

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

  // A file with no name vanishes if the process is killed. Not every file
  // system has them, and giving it a name later takes /proc.
  if (access(kOwnDescriptors, F_OK) == 0) {
    descriptor_ = open(fs::path(destination_).parent_path().c_str(),
                       O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
  }
  if (descriptor_ < 0) {
    temporary_ = claim_name(destination_, [&](const char* name) {
      return descriptor_ =
                 open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    });
  }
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
  if (fsync(descriptor_) != 0) {
    fail(std::strerror(errno));
  }
  if (temporary_.empty()) {
    const std::string nameless = absl::StrCat(kOwnDescriptors, descriptor_);
    temporary_ = claim_name(destination_, [&](const char* name) {
      return linkat(AT_FDCWD, nameless.c_str(), AT_FDCWD, name,
                    AT_SYMLINK_FOLLOW);
    });
  }
  if (temporary_.empty() ||
      rename(temporary_.c_str(), destination_.c_str()) != 0) {
    fail(std::strerror(errno));
  }
  temporary_.clear();
  sync_folder(fs::path(destination_).parent_path());
}

void AtomicFile::fail(std::string_view cause) const {
  fail_as<FileError>(error_prefix_, cause);
}

void write_file(std::string_view operation, const std::string& path,
                std::string_view bytes) {
  AtomicFile file(operation, path);
  file.write(bytes);
  file.commit();
}

}  // namespace tandem::internal
