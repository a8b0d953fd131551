// Reads a file once from start to end, gzipped or not, whatever its name says.
//
// Memory grows with the bytes that really arrive, so a reader may ask for
// whatever size a header claims.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tandem::internal {

// Each method throws an Error that names `operation`, `path` and the cause.
class InputFile {
 public:
  InputFile(std::string_view operation, const std::string& path);
  ~InputFile();

  // The next `count` bytes; fewer only if the file ends first.
  std::vector<uint8_t> read(size_t count);

  // Throws if any bytes are left, or if a gzip stream lacks its checksum.
  void expect_end();

  // Throws "OPERATION: PATH PROBLEM", for a problem such as "is empty".
  [[noreturn]] void fail(std::string_view problem) const;

 private:
  struct Gzip;

  // Reads more of the file once `unread_` is used up. False at its end.
  bool refill();
  // Both move some of `unread_` into `out`, and return the bytes produced.
  size_t copy_into(std::span<uint8_t> out);
  size_t inflate_into(std::span<uint8_t> out);

  std::string error_prefix_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, &std::fclose};
  std::vector<uint8_t> buffer_;
  std::span<uint8_t> unread_;   // The end of `buffer_`.
  std::unique_ptr<Gzip> gzip_;  // Null for a plain file.
};

}  // namespace tandem::internal
