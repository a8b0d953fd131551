#include "nn/io/file/atomic_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <system_error>

#include "absl/crc/crc32c.h"
#include "absl/strings/str_cat.h"
#include "tensor/fail.h"

namespace tandem::internal {
namespace {

namespace fs = std::filesystem;

constexpr const char* kOwnDescriptors = "/proc/self/fd/";

// A path's temporary files have numbered names, so that a save finds those of
// killed savers without listing the folder. A live saver holds a lock on its
// file, and only the holder of the lock renames or removes it.
std::string temporary_name(fs::path destination, int64_t number) {
  const auto checksum = static_cast<uint32_t>(
      absl::ComputeCrc32c(destination.filename().native()));
  return destination.replace_filename(
      absl::StrCat(".tandem-", absl::Hex(checksum), "-", number, ".tmp"));
}

bool has_name(int descriptor, const std::string& name) {
  struct stat opened = {}, named = {};
  return fstat(descriptor, &opened) == 0 && lstat(name.c_str(), &named) == 0 &&
         opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

// Deletes the temporary files of killed savers. Stops after kMaxGap misses.
void remove_abandoned(const fs::path& destination) {
  constexpr int64_t kMaxGap = 16;
  for (int64_t number = 0, end = kMaxGap; number < end; ++number) {
    const std::string name = temporary_name(destination, number);
    constexpr int kFlags = O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    // NFS locks only what is open for writing, but the file may be read-only.
    int descriptor = open(name.c_str(), O_WRONLY | kFlags);
    if (descriptor < 0 && errno == EACCES) {
      descriptor = open(name.c_str(), O_RDONLY | kFlags);
    }
    if (descriptor >= 0) {
      if (flock(descriptor, LOCK_EX | LOCK_NB) == 0 &&
          has_name(descriptor, name)) {
        unlink(name.c_str());
      }
      close(descriptor);
      end = number + 1 + kMaxGap;
    }
  }
}

// Calls `create` with each temporary name until it succeeds, and returns that
// name, or "" with errno set.
template <class Create>
std::string claim_name(const fs::path& destination, Create create) {
  for (int64_t number = 0;; ++number) {
    std::string name = temporary_name(destination, number);
    if (create(name) >= 0) {
      return name;
    }
    if (errno != EEXIST) {
      return "";
    }
  }
}

// Until it is locked, a new file looks abandoned, and another saver may take it
// away. That counts as finding the name in use.
int create_locked(const std::string& name) {
  const int descriptor =
      open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor < 0) {
    return -1;
  }
  // Where the file system has no locks, nothing is ever removed.
  if (flock(descriptor, LOCK_EX | LOCK_NB) == 0 ? has_name(descriptor, name)
                                                : errno != EWOULDBLOCK) {
    return descriptor;
  }
  close(descriptor);
  errno = EEXIST;
  return -1;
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

  remove_abandoned(destination_);

  // An O_TMPFILE file vanishes if the process is killed. Not every file system
  // supports it, and linking it to a name later needs /proc.
  if (access(kOwnDescriptors, F_OK) == 0) {
    descriptor_ = open(fs::path(destination_).parent_path().c_str(),
                       O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
  }
  if (descriptor_ >= 0) {
    flock(descriptor_, LOCK_EX | LOCK_NB);
  } else {
    temporary_ = claim_name(destination_, [&](const std::string& name) {
      return descriptor_ = create_locked(name);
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
  if (!temporary_.empty() && has_name(descriptor_, temporary_)) {
    unlink(temporary_.c_str());
  }
  close(descriptor_);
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
    temporary_ = claim_name(destination_, [&](const std::string& name) {
      return linkat(AT_FDCWD, nameless.c_str(), AT_FDCWD, name.c_str(),
                    AT_SYMLINK_FOLLOW);
    });
  } else if (!has_name(descriptor_, temporary_)) {
    // The name may now be another saver's, if locks do not reach its host.
    fail("its temporary file was removed");
  }
  if (temporary_.empty() ||
      rename(temporary_.c_str(), destination_.c_str()) != 0) {
    fail(std::strerror(errno));
  }
  temporary_.clear();
  flock(descriptor_, LOCK_UN);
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
