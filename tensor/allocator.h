// A caching allocator. A training step asks for the same sizes again and again,
// and a block fresh from the system costs a page fault for each page, so freed
// blocks are kept for reuse, up to a bound. Thread-safe.
#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "tensor/memory.h"

namespace tandem::internal {

class Allocator;

// Owns a block of device memory.
class Buffer {
 public:
  Buffer(Allocator& allocator, int64_t bytes);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  template <class T = std::byte>
  T* data() const {
    return static_cast<T*>(data_);
  }
  int64_t bytes() const { return bytes_; }

 private:
  Allocator& allocator_;
  int64_t bytes_;
  void* data_;
};

// Where an allocator's blocks come from.
struct MemorySource {
  void* (*allocate)(int64_t bytes);  // Null if there is no room.
  void (*free)(void* block, int64_t bytes);
};

class Allocator {
 public:
  // The cache holds at most as much as has been live at once, or
  // `min_cache_bytes` if that is more.
  Allocator(MemorySource source, int64_t min_cache_bytes)
      : source_(source), cache_limit_(min_cache_bytes) {}
  ~Allocator() { shrink_cache(0); }

  MemoryStats stats() const;
  void reset_peak();

 private:
  friend class Buffer;

  struct Block {
    void* data;
    int64_t bytes;
  };

  void* acquire(int64_t bytes);
  void release(void* data, int64_t bytes);
  void shrink_cache(int64_t limit);

  const MemorySource source_;
  mutable std::mutex mutex_;
  MemoryStats stats_;
  int64_t cache_limit_;
  int64_t cached_bytes_ = 0;
  std::list<Block> cache_;  // Longest unused first, as is each list below.
  absl::flat_hash_map<int64_t, std::vector<std::list<Block>::iterator>>
      by_size_;
};

}  // namespace tandem::internal
