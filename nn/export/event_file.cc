#include "nn/export/event_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <bit>
#include <cerrno>
#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/crc/crc32c.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "tensor/fail.h"

namespace tandem::internal {
namespace {

template <class T>
std::string_view bytes_of(const T& number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

// The format masks its CRCs, since a record may itself hold CRCs.
void append_checked(std::string_view bytes, std::string& out) {
  const auto crc = static_cast<uint32_t>(absl::ComputeCrc32c(bytes));
  const uint32_t masked = std::rotr(crc, 15) + 0xa282ead8U;
  out.append(bytes).append(bytes_of(masked));
}

// TensorBoard reads a folder's files in the order of their names.
std::string new_name() {
  static std::atomic<int64_t> count = 0;
  const int64_t now = absl::GetCurrentTimeNanos();
  return absl::StrCat("events.out.tfevents.", now / 1'000'000'000, ".",
                      absl::Dec(now % 1'000'000'000, absl::kZeroPad9), ".",
                      getpid(), ".", count++);
}

[[noreturn]] void fail_to_write(const char* op, const std::string& path,
                                int cause) {
  fail_as<FileError>(op, ": cannot write ", path, ": ",
                     std::generic_category().message(cause));
}

}  // namespace

EventFile::EventFile(const std::string& folder)
    : path_(std::filesystem::path(folder) / new_name()) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) {
    fail_as<FileError>("SummaryWriter: cannot create the folder '", folder,
                       "': ", error.message());
  }
  descriptor_ = open(path_.c_str(),
                     O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0666);
  if (descriptor_ < 0) {
    fail_to_write("SummaryWriter", path_, errno);
  }
}

EventFile::~EventFile() {
  if (descriptor_ >= 0) {
    ::close(descriptor_);
  }
}

void EventFile::append(const char* op, std::string_view record) {
  std::string framed;
  append_checked(bytes_of(uint64_t{record.size()}), framed);
  append_checked(record, framed);

  const std::lock_guard lock(mutex_);
  if (descriptor_ < 0) {
    fail(op, ": the SummaryWriter of ", path_, " has been closed");
  }
  for (std::string_view rest = framed; !rest.empty();) {
    const ssize_t count = write(descriptor_, rest.data(), rest.size());
    if (count >= 0) {
      rest.remove_prefix(count);
    } else if (const int cause = errno; cause != EINTR) {
      // Half a record would hide all that follow it.
      if (ftruncate(descriptor_, size_) != 0) {
        ::close(std::exchange(descriptor_, -1));
      }
      fail_to_write(op, path_, cause);
    }
  }
  size_ += std::ssize(framed);
}

void EventFile::sync(const char* op) const {
  if (descriptor_ >= 0 && fdatasync(descriptor_) != 0) {
    fail_to_write(op, path_, errno);
  }
}

void EventFile::flush() {
  const std::lock_guard lock(mutex_);
  sync("flush");
}

void EventFile::close() {
  const std::lock_guard lock(mutex_);
  const absl::Cleanup release = [this] {
    if (descriptor_ >= 0) {
      ::close(std::exchange(descriptor_, -1));
    }
  };
  sync("close");
}

}  // namespace tandem::internal
