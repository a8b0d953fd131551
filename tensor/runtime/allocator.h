// A caching allocator. A training step asks for the same sizes again and again,
// and a block fresh from the system costs a page fault for each page, so freed
// blocks are kept for reuse. Thread-safe.
//
// A block is reused for requests of about its own size. On the host a large one
// also serves those of over half its size, and so takes the place of such a
// block: batches of changing length then share one set of blocks. A device has
// less room to spare, so there the large blocks come from an arena, which
// splits and joins them. Its memory is given back only when there is none left.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "tensor/memory.h"

namespace tandem::internal {

class Allocator;
class Arena;

// Owns a block of device memory.
class Buffer {
 public:
  Buffer(Allocator& allocator, int64_t bytes);
  // Another library's memory, which lasts as long as `owner`.
  Buffer(void* data, int64_t bytes, std::shared_ptr<void> owner)
      : sharers(1), bytes_(bytes), data_(data), owner_(std::move(owner)) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  template <class T = std::byte>
  T* data() const {
    return static_cast<T*>(data_);
  }
  int64_t bytes() const { return bytes_; }
  bool is_pinned() const;

  // While other code sees it too, it holds one storage's elements and no
  // others.
  bool is_shared() const { return sharers.load(std::memory_order_relaxed) > 0; }
  std::atomic<int> sharers = 0;

 private:
  Allocator* allocator_ = nullptr;
  int64_t bytes_;
  int64_t block_bytes_ = 0;  // Of the allocator's block, which may be larger.
  void* data_;
  std::shared_ptr<void> owner_;
};

// Where an allocator's blocks come from. It is never called under the
// allocator's lock, so it may take locks of its own.
struct MemorySource {
  std::function<void*(int64_t bytes)> allocate;  // Null if there is no room.
  std::function<void(void* block, int64_t bytes)> free;
  bool on_host = true;
  // If set, it sees every block that is handed out, new or not.
  std::function<void(void* block, int64_t bytes)> prepare;
  bool pinned = false;  // Host memory that a device can read by itself.
};

class Allocator {
 public:
  // On a device, blocks of this size or more come from the arena.
  static constexpr int64_t kMinArenaBytes = 2 << 20;

  // The cache holds at most as much as has been live at once, or
  // `min_cache_bytes` if that is more. The arena has no such bound.
  Allocator(MemorySource source, int64_t min_cache_bytes);
  ~Allocator();

  MemoryStats stats() const;
  void reset_peak();

  void empty_cache();
  void set_caching(bool caching);  // Off, for tools that find stale pointers.

  std::mutex& mutex() { return mutex_; }  // For `hold_during_fork`.

  // Keeps the next `bytes` that are freed from being handed out again, until
  // this is next called. Work that shares no block is free to overlap.
  void set_aside(int64_t bytes);

 private:
  friend class Buffer;

  using Lock = std::unique_lock<std::mutex>;

  struct Block {
    void* data;
    int64_t bytes;
  };
  using Blocks = std::list<Block>;

  int64_t block_size(int64_t bytes) const;
  bool is_in_arena(int64_t block_bytes) const;

  Block acquire(int64_t bytes);
  // The cached block of the nearest class of sizes, which goes up or down from
  // that of `size` by less than a factor of 2.
  Block take_nearby(int64_t size, int direction);
  // Each gives null if it has no block of that size.
  void* take_cached(int64_t size);
  void* take_new(Lock& lock, int64_t size);
  void* take_with_no_room(Lock& lock, int64_t size);

  void release(Block block, int64_t bytes);
  void end_setting_aside();
  void offer(Blocks& list, Blocks::iterator block);
  void shrink_cache(Lock lock, int64_t limit);
  void shrink_arena();
  // Tells AddressSanitizer that only the first `bytes` may be touched.
  void expose(Block block, int64_t bytes) const;

  const MemorySource source_;
  mutable std::mutex mutex_;
  MemoryStats stats_;
  bool caching_ = true;
  int64_t cache_limit_;
  int64_t cached_bytes_ = 0;
  int64_t room_aside_ = 0;
  const std::unique_ptr<Arena> arena_;  // Null on the host.
  Blocks spare_;  // Nodes to use again, so that a release needs no malloc.
  Blocks aside_;
  Blocks cache_;  // Longest unused first.
  // For each size of block, with the next to be handed out last.
  std::array<std::vector<Blocks::iterator>, 8 * 64> by_size_;
};

}  // namespace tandem::internal
