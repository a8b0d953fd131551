#include "tensor/runtime/allocator.h"

#include <sanitizer/asan_interface.h>

#include <algorithm>
#include <bit>
#include <new>

#include "tensor/fail.h"
#include "tensor/runtime/arena.h"

namespace tandem::internal {
namespace {

// A device's driver hands out memory in pages of this size.
constexpr int64_t kPageBytes = 2 << 20;
constexpr int64_t kArenaStep = 4096;
// While the device has room, a segment this many times the size of a request is
// kept for a larger one.
constexpr int64_t kMaxSegmentRatio = 16;

// From this size on, a host's block also serves smaller requests.
constexpr int64_t kMinFlexibleBytes = 32 << 10;
constexpr size_t kClassesPerDoubling = 8;

int64_t round_up(int64_t bytes, int64_t power_of_two) {
  return (bytes + power_of_two - 1) & -power_of_two;
}

// Numbers the sizes of cached blocks, by their power of two and the next three
// bits.
size_t size_class(uint64_t block_bytes) {
  const size_t power = std::bit_width(block_bytes) - 1;
  return kClassesPerDoubling * power + (block_bytes >> (power - 3) & 7);
}

}  // namespace

Buffer::Buffer(Allocator& allocator, int64_t bytes)
    : allocator_(&allocator), bytes_(bytes) {
  const Allocator::Block block = allocator.acquire(bytes);
  data_ = block.data;
  block_bytes_ = block.bytes;
}

Buffer::~Buffer() {
  if (allocator_ != nullptr) {
    allocator_->release({data_, block_bytes_}, bytes_);
  }
}

bool Buffer::is_pinned() const {
  return allocator_ != nullptr && allocator_->source_.pinned;
}

Allocator::Allocator(MemorySource source, int64_t min_cache_bytes)
    : source_(std::move(source)),
      cache_limit_(min_cache_bytes),
      arena_(source_.on_host ? nullptr : std::make_unique<Arena>()) {}

Allocator::~Allocator() { empty_cache(); }

MemoryStats Allocator::stats() const {
  const std::lock_guard lock(mutex_);
  return stats_;
}

void Allocator::reset_peak() {
  const std::lock_guard lock(mutex_);
  stats_.peak_bytes = stats_.live_bytes;
}

void Allocator::empty_cache() {
  set_aside(0);
  shrink_cache(Lock(mutex_), 0);
  shrink_arena();
}

void Allocator::set_aside(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  end_setting_aside();
  room_aside_ = caching_ ? bytes : 0;
}

void Allocator::set_caching(bool caching) {
  Lock lock(mutex_);
  caching_ = caching;
  lock.unlock();
  empty_cache();
}

// The cache has eight sizes to each power of two: at most an eighth is wasted,
// and batches of nearly the same size share blocks.
inline int64_t Allocator::block_size(int64_t bytes) const {
  const auto eighth = static_cast<int64_t>(std::bit_floor<uint64_t>(bytes) / 8);
  return round_up(
      std::max<int64_t>(bytes, 1),
      is_in_arena(bytes) ? kArenaStep : std::max<int64_t>(64, eighth));
}

inline bool Allocator::is_in_arena(int64_t block_bytes) const {
  return arena_ != nullptr && block_bytes >= kMinArenaBytes;
}

Allocator::Block Allocator::acquire(int64_t bytes) {
  int64_t size = block_size(bytes);
  Lock lock(mutex_);
  void* data = take_cached(size);
  if (data == nullptr && source_.on_host && size >= kMinFlexibleBytes) {
    if (const Block larger = take_nearby(size, 1); larger.data != nullptr) {
      data = larger.data;
      size = larger.bytes;
    } else if (const Block old = take_nearby(size, -1); old.data != nullptr) {
      lock.unlock();
      expose(old, old.bytes);
      source_.free(old.data, old.bytes);
      lock.lock();
    }
  }
  data = data != nullptr ? data : take_new(lock, size);
  data = data != nullptr ? data : take_with_no_room(lock, size);
  if (data == nullptr) {
    fail_as<OutOfMemoryError>("out of memory: cannot allocate ", bytes,
                              " bytes; tensors hold ", stats_.live_bytes,
                              " bytes");
  }
  stats_.live_bytes += bytes;
  stats_.peak_bytes = std::max(stats_.peak_bytes, stats_.live_bytes);
  cache_limit_ = std::max(cache_limit_, stats_.peak_bytes);
  lock.unlock();
  expose({data, size}, bytes);
  if (source_.prepare) {
    source_.prepare(data, size);
  }
  return {data, size};
}

Allocator::Block Allocator::take_nearby(int64_t size, int direction) {
  size_t place = size_class(size);
  for (size_t step = 1; step < kClassesPerDoubling; ++step) {
    place += direction;
    if (place < by_size_.size() && !by_size_[place].empty()) {
      const int64_t found = by_size_[place].back()->bytes;
      return {take_cached(found), found};
    }
  }
  return {};
}

inline void* Allocator::take_cached(int64_t size) {
  if (is_in_arena(size)) {
    return arena_->take(
        size, std::min(size, INT64_MAX / kMaxSegmentRatio) * kMaxSegmentRatio);
  }
  auto& same_size = by_size_[size_class(size)];
  if (same_size.empty()) {
    return nullptr;
  }
  void* data = same_size.back()->data;
  spare_.splice(spare_.begin(), cache_, same_size.back());
  same_size.pop_back();
  cached_bytes_ -= size;
  return data;
}

void* Allocator::take_new(Lock& lock, int64_t size) {
  const int64_t whole = is_in_arena(size) ? round_up(size, kPageBytes) : size;
  lock.unlock();
  void* data = source_.allocate(whole);
  lock.lock();
  if (data == nullptr || !is_in_arena(size)) {
    return data;
  }
  arena_->add({data, whole});
  return arena_->take(size);
}

// Freeing is the last resort: on a GPU it waits, and costs the CUDA graphs.
void* Allocator::take_with_no_room(Lock& lock, int64_t size) {
  end_setting_aside();
  if (void* data = is_in_arena(size) ? arena_->take(size) : take_cached(size)) {
    return data;
  }
  lock.unlock();
  empty_cache();
  lock.lock();
  return take_new(lock, size);
}

void Allocator::release(Block block, int64_t bytes) {
  expose(block, 0);
  Lock lock(mutex_);
  stats_.live_bytes -= bytes;
  try {
    // All that `offer` will need, since it must not throw.
    auto& same_size = by_size_[size_class(block.bytes)];
    same_size.reserve(std::bit_ceil(same_size.size() + aside_.size() + 1));
    if (spare_.empty()) {
      spare_.emplace_back();
    }
  } catch (const std::bad_alloc&) {  // A destructor called this.
    if (is_in_arena(block.bytes)) {
      return arena_->give_back(block.data);
    }
    lock.unlock();
    expose(block, block.bytes);
    return source_.free(block.data, block.bytes);
  }
  spare_.front() = block;
  if (block.bytes <= room_aside_) {
    room_aside_ -= block.bytes;
    return aside_.splice(aside_.end(), spare_, spare_.begin());
  }
  offer(spare_, spare_.begin());
  if (!caching_) {
    lock.unlock();
    empty_cache();
  } else if (cached_bytes_ > cache_limit_) {
    shrink_cache(std::move(lock), cache_limit_);
  }
}

void Allocator::end_setting_aside() {
  while (!aside_.empty()) {
    offer(aside_, aside_.begin());
  }
  room_aside_ = 0;
}

// Moves a block of `list` to where the next request will find it.
inline void Allocator::offer(Blocks& list, Blocks::iterator block) {
  if (is_in_arena(block->bytes)) {
    arena_->give_back(block->data);
    return spare_.splice(spare_.begin(), list, block);
  }
  cache_.splice(cache_.end(), list, block);
  auto& same_size = by_size_[size_class(block->bytes)];
  // On the host, the block freed last is the likeliest to be in a cache. On a
  // device, taking the lowest gives each training step the addresses of the one
  // before, so that its CUDA graph needs no update.
  const auto place =
      source_.on_host
          ? same_size.end()
          : std::ranges::lower_bound(same_size, block->data, std::greater<>(),
                                     [](auto entry) { return entry->data; });
  same_size.insert(place, block);
  cached_bytes_ += block->bytes;
}

void Allocator::shrink_cache(Lock lock, int64_t limit) {
  Blocks evicted;
  while (cached_bytes_ > limit) {
    auto& same_size = by_size_[size_class(cache_.front().bytes)];
    same_size.erase(std::ranges::find(same_size, cache_.begin()));
    cached_bytes_ -= cache_.front().bytes;
    evicted.splice(evicted.end(), cache_, cache_.begin());
  }
  lock.unlock();
  for (const Block& block : evicted) {
    expose(block, block.bytes);
    source_.free(block.data, block.bytes);
  }
}

void Allocator::shrink_arena() {
  Lock lock(mutex_);
  const auto unused = arena_ != nullptr ? arena_->remove_unused()
                                        : std::vector<Arena::Segment>();
  lock.unlock();
  for (const auto& [data, bytes] : unused) {
    source_.free(data, bytes);
  }
}

void Allocator::expose([[maybe_unused]] Block block,
                       [[maybe_unused]] int64_t bytes) const {
  if (source_.on_host) {
    ASAN_POISON_MEMORY_REGION(block.data, block.bytes);
    ASAN_UNPOISON_MEMORY_REGION(block.data, bytes);
  }
}

}  // namespace tandem::internal
