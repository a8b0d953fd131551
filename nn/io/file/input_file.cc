#include "nn/io/file/input_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <new>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "nn/io/file/file_kind.h"
#include "tensor/fail.h"
#include "tensor/warnings.h"

namespace tandem::internal {
namespace {

constexpr size_t kChunkBytes = 1 << 16;
constexpr uint8_t kGzipMagic[] = {0x1f, 0x8b};

std::string cut_off(uint64_t promised, uint64_t found) {
  return absl::StrCat("is cut off: the header promises ", promised,
                      " bytes, but only ", found, " follow");
}

// Opens `path` without waiting for a writer, should it be a named pipe.
std::FILE* open_for_reading(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (descriptor < 0) {
    return nullptr;
  }
  fcntl(descriptor, F_SETFL, 0);
  return fdopen(descriptor, "rb");
}

}  // namespace

struct InputFile::Gzip {
  Gzip() {
    constexpr int kExpectGzipHeader = 16;
    if (inflateInit2(&stream, MAX_WBITS + kExpectGzipHeader) != Z_OK) {
      throw std::bad_alloc();
    }
  }
  ~Gzip() { inflateEnd(&stream); }

  z_stream stream = {};
  // A gzip file is one or more members, each ending in a checksum.
  bool member_ended = false;
};

uint64_t little_endian(std::span<const uint8_t> bytes) {
  uint64_t number = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    number |= uint64_t{bytes[i]} << 8 * i;
  }
  return number;
}

std::string in_quotes(std::string_view text) {
  return absl::StrCat("\"", absl::Utf8SafeCEscape(text.substr(0, 200)), "\"");
}

InputFile::InputFile(std::string_view operation, const std::string& path,
                     Packing packing)
    : path_(path),
      error_prefix_(absl::StrCat(operation, ": ", path, " ")),
      buffer_(kChunkBytes) {
  file_.reset(open_for_reading(path));
  if (file_ == nullptr) {
    fail(errno == ENOENT
             ? "does not exist"
             : absl::StrCat("cannot be opened: ", std::strerror(errno)));
  }
  if (struct stat status = {};
      fstat(fileno(file_.get()), &status) == 0 && S_ISREG(status.st_mode)) {
    size_ = status.st_size;
  }
  if (refill() && packing == kMayBeGzipped && unread_.size() >= 2 &&
      std::ranges::equal(unread_.first(2), kGzipMagic)) {
    gzip_ = std::make_unique<Gzip>();
  }
}

InputFile::InputFile(const InputFile& archive, std::string_view name,
                     uint64_t size, Source source)
    : error_prefix_(absl::StrCat(archive.error_prefix_, "has the member ",
                                 in_quotes(name), ", which ")),
      source_(std::move(source)),
      size_(size),
      buffer_(std::clamp<uint64_t>(size, 1, kChunkBytes)) {}

InputFile::~InputFile() = default;

uint64_t InputFile::regular_size() const {
  if (!size_) {
    fail("is a pipe or a device, not a regular file");
  }
  return *size_;
}

std::vector<uint8_t> InputFile::read(size_t count) {
  std::vector<uint8_t> bytes;
  size_t filled = 0;
  while (filled < count) {
    const bool has_input = refill();
    try {
      if (filled == 0 && size_ && !gzip_) {
        bytes.reserve(std::min(count, *size_ + kChunkBytes));
      }
      bytes.resize(std::min(count, filled + kChunkBytes));
    } catch (const std::bad_alloc&) {
      fail_as<OutOfMemoryError>(error_prefix_,
                                "does not fit in memory, which ran out after ",
                                filled, " bytes");
    }
    // zlib may hold output back even when the input is used up.
    const std::span<uint8_t> out = std::span(bytes).subspan(filled);
    const size_t produced = gzip_ ? inflate_into(out) : copy_into(out);
    if (produced == 0 && !has_input) {
      break;
    }
    filled += produced;
  }
  bytes.resize(filled);
  position_ += filled;
  return bytes;
}

std::vector<uint8_t> InputFile::read_promised(uint64_t count) {
  expect_at_least(count);
  std::vector<uint8_t> bytes = read(count);
  if (bytes.size() < count) {
    fail(cut_off(count, bytes.size()));
  }
  return bytes;
}

std::optional<uint8_t> InputFile::read_byte() {
  if (!refill()) {
    return std::nullopt;
  }
  ++position_;
  return std::exchange(unread_, unread_.subspan(1))[0];
}

void InputFile::skip(uint64_t count) {
  expect_at_least(count);
  for (uint64_t done = 0; done < count;) {
    if (!refill()) {
      fail(cut_off(count, done));
    }
    const size_t size = std::min(count - done, unread_.size());
    unread_ = unread_.subspan(size);
    done += size;
  }
  position_ += count;
}

void InputFile::seek(uint64_t position) {
  if (position >= position_ && position - position_ <= unread_.size()) {
    unread_ = unread_.subspan(position - position_);
  } else if (fseeko(file_.get(), static_cast<off_t>(position), SEEK_SET) == 0) {
    unread_ = {};
  } else {
    fail("cannot be read: ", std::strerror(errno));
  }
  position_ = position;
}

void InputFile::expect_at_least(uint64_t count) const {
  if (size_ && gzip_ && count / kMaxDeflateRatio > *size_) {
    fail("is cut off: the header promises ", count, " bytes, which ", *size_,
         " bytes of gzip cannot hold");
  }
  if (size_ && !gzip_ && *size_ >= position_ && count > *size_ - position_) {
    fail(cut_off(count, *size_ - position_));
  }
}

void InputFile::fail_as_not(std::string_view format,
                            std::vector<uint8_t> head) {
  const std::vector<uint8_t> more = read(kDescribedBytes);
  head.insert(head.end(), more.begin(), more.end());
  if (head.empty()) {
    fail("is empty");
  }
  fail("is not ", format, ": it ", describe_file(head),
       gzip_ && head[0] == kGzipMagic[0] ? ", and so gzipped twice" : "");
}

void InputFile::expect_end() {
  if (!read(1).empty()) {
    fail("has trailing data: it holds more than its header describes");
  }
  if (gzip_ && !gzip_->member_ended) {
    fail("is cut off: the gzip stream ends before its checksum");
  }
}

void InputFile::check_header_length(uint64_t length, uint64_t limit) const {
  if (length > limit) {
    fail("claims a header of ", length, " bytes, which is over the limit of ",
         limit);
  }
}

void InputFile::warn(std::string_view problem) const {
  internal::warn(error_prefix_, absl::StrCat(error_prefix_, problem));
}

bool InputFile::refill() {
  if (unread_.empty() && source_) {
    unread_ = std::span(buffer_).first(source_(buffer_));
  } else if (unread_.empty()) {
    const size_t size =
        std::fread(buffer_.data(), 1, buffer_.size(), file_.get());
    if (std::ferror(file_.get())) {
      fail(errno == EISDIR
               ? "is a directory, not a file"
               : absl::StrCat("cannot be read: ", std::strerror(errno)));
    }
    unread_ = std::span(buffer_).first(size);
  }
  return !unread_.empty();
}

size_t InputFile::copy_into(std::span<uint8_t> out) {
  const size_t size = std::min(out.size(), unread_.size());
  std::copy_n(unread_.begin(), size, out.begin());
  unread_ = unread_.subspan(size);
  return size;
}

size_t InputFile::inflate_into(std::span<uint8_t> out) {
  z_stream& stream = gzip_->stream;
  if (gzip_->member_ended) {
    // Tapes and some archivers pad a file with zeros, which gzip skips too.
    while (!unread_.empty() && unread_[0] == 0) {
      unread_ = unread_.subspan(1);
    }
    if (unread_.empty()) {
      return 0;
    }
    if (unread_[0] != kGzipMagic[0]) {
      fail("has trailing data after its gzip stream");
    }
    inflateReset(&stream);
  }
  stream.next_in = unread_.data();
  stream.avail_in = unread_.size();
  stream.next_out = out.data();
  stream.avail_out = out.size();
  const int status = inflate(&stream, Z_NO_FLUSH);
  if (status == Z_MEM_ERROR) {
    throw std::bad_alloc();
  }
  // Z_BUF_ERROR only means that the input is used up.
  if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) {
    fail("is a corrupt gzip file: ", stream.msg ? stream.msg : zError(status));
  }
  gzip_->member_ended = status == Z_STREAM_END;
  unread_ = unread_.last(stream.avail_in);
  return out.size() - stream.avail_out;
}

}  // namespace tandem::internal
