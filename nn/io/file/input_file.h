// Reads a file once from start to end.
//
// Memory grows with the bytes that are really there, so a reader may ask for
// whatever size a header claims.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tensor/fail.h"

namespace tandem::internal {

// No deflate stream unpacks to more than this many times its size.
inline constexpr uint64_t kMaxDeflateRatio = 1032;

uint64_t little_endian(std::span<const uint8_t> bytes);

// Quotes text from a file so that it is safe to show in an error message.
std::string in_quotes(std::string_view text);

// Each method throws an Error that names `operation`, `path` and the cause.
class InputFile {
 public:
  // A gzip file is known by its first bytes, whatever its name says.
  enum Packing { kPlain, kMayBeGzipped };

  InputFile(std::string_view operation, const std::string& path,
            Packing packing = kPlain);

  // Reads into the span, and returns the number of bytes read: 0 at the end.
  using Source = std::function<size_t(std::span<uint8_t>)>;

  // The member `name` of `archive`, which has `size` bytes.
  InputFile(const InputFile& archive, std::string_view name, uint64_t size,
            Source source);

  ~InputFile();

  const std::string& path() const { return path_; }  // "" for a member.

  // The size in bytes. It throws for a pipe or a device, which has none.
  uint64_t regular_size() const;

  // The next `count` bytes; fewer only if the file ends first.
  std::vector<uint8_t> read(size_t count);

  // Like read(), but throws "is cut off" if the file ends first.
  std::vector<uint8_t> read_promised(uint64_t count);

  // These two need a file that is not gzipped. skip() throws past the end.
  std::optional<uint8_t> read_byte();
  void skip(uint64_t count);

  uint64_t position() const { return position_; }
  // For a regular file that is neither gzipped nor a member.
  void seek(uint64_t position);

  // Throws if the file's size shows that `count` more bytes cannot follow.
  void expect_at_least(uint64_t count) const;

  // Throws if a header that claims `length` bytes is over its format's `limit`.
  void check_header_length(uint64_t length, uint64_t limit) const;

  // Throws if any bytes are left, or if a gzip stream lacks its checksum.
  void expect_end();

  // Throws "OPERATION: PATH PROBLEM", for a problem such as "is empty".
  template <class... Parts>
  [[noreturn]] void fail(const Parts&... problem) const {
    fail_as<FileError>(error_prefix_, absl::StrCat(problem...));
  }

  // Warns in fail()'s format. Repeated warnings are suppressed per file.
  void warn(std::string_view problem) const;

  // Throws an Error saying that the file is not `format`, such as "an IDX
  // file", and what it looks like instead. `head` is the bytes read so far.
  [[noreturn]] void fail_as_not(std::string_view format,
                                std::vector<uint8_t> head);

 private:
  struct Gzip;

  // Reads more of the file once `unread_` is used up. False at its end.
  bool refill();
  // Both move some of `unread_` into `out`, and return the bytes produced.
  size_t copy_into(std::span<uint8_t> out);
  size_t inflate_into(std::span<uint8_t> out);

  std::string path_, error_prefix_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, &std::fclose};
  Source source_;                 // In place of `file_`.
  std::optional<uint64_t> size_;  // On disk. A pipe has none.
  uint64_t position_ = 0;         // The bytes that read() has returned.
  std::vector<uint8_t> buffer_;
  std::span<uint8_t> unread_;   // The end of `buffer_`.
  std::unique_ptr<Gzip> gzip_;  // Null for a plain file.
};

}  // namespace tandem::internal
