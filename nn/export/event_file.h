// A TensorBoard event file. Each record is a 64-bit length, its checksum, the
// bytes, and their checksum, so a reader stops cleanly at one that is cut off.
#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>

namespace tandem::internal {

// Its errors name `op`, the file and the cause. Threads may share it.
class EventFile {
 public:
  // A new file in `folder`, whose name sorts after those of earlier ones.
  explicit EventFile(const std::string& folder);
  EventFile(const EventFile&) = delete;
  EventFile& operator=(const EventFile&) = delete;
  ~EventFile();

  // If it fails, the file is as it was.
  void append(const char* op, std::string_view record);
  void flush();
  void close();

 private:
  void sync(const char* op) const;

  std::string path_;
  std::mutex mutex_;
  int descriptor_ = -1;
  int64_t size_ = 0;
};

}  // namespace tandem::internal
