#include "tensor/runtime/allocator.h"

#include <sanitizer/asan_interface.h>

#include <algorithm>
#include <bit>
#include <new>

#include "tensor/fail.h"

namespace tandem::internal {
namespace {

// Eight sizes to each power of two: at most an eighth is wasted, and batches of
// nearly the same size share blocks.
int64_t block_size(int64_t bytes) {
  const auto step = std::max<int64_t>(
      64, static_cast<int64_t>(std::bit_floor<uint64_t>(bytes) / 8));
  return std::max((bytes + step - 1) & -step, step);
}

// Numbers those sizes, by their power of two and the next three bits.
size_t size_class(uint64_t block_bytes) {
  const size_t power = std::bit_width(block_bytes) - 1;
  return 8 * power + (block_bytes >> (power - 3) & 7);
}

}  // namespace

Buffer::Buffer(Allocator& allocator, int64_t bytes)
    : allocator_(&allocator), bytes_(bytes), data_(allocator.acquire(bytes)) {}

Buffer::~Buffer() {
  if (allocator_ != nullptr) {
    allocator_->release(data_, bytes_);
  }
}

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
}

void Allocator::set_aside(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  while (!aside_.empty()) {
    const auto block = aside_.begin();
    cache_.splice(cache_.end(), aside_, block);
    offer(block);
  }
  room_aside_ = caching_ ? bytes : 0;
}

void Allocator::set_caching(bool caching) {
  Lock lock(mutex_);
  caching_ = caching;
  shrink_cache(std::move(lock), 0);
}

void* Allocator::acquire(int64_t bytes) {
  const int64_t size = block_size(bytes);
  Lock lock(mutex_);
  void* data = nullptr;
  if (auto& same_size = by_size_[size_class(size)]; !same_size.empty()) {
    data = same_size.back()->data;
    spare_.splice(spare_.begin(), cache_, same_size.back());
    same_size.pop_back();
    cached_bytes_ -= size;
  } else {
    lock.unlock();
    data = source_.allocate(size);
    if (data == nullptr) {
      empty_cache();
      data = source_.allocate(size);
    }
    lock.lock();
  }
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
  return data;
}

void Allocator::release(void* data, int64_t bytes) {
  const Block block{data, block_size(bytes)};
  expose(block, 0);
  Lock lock(mutex_);
  stats_.live_bytes -= bytes;
  const bool goes_aside = block.bytes <= room_aside_;
  try {
    // All that `offer` will need, since it must not throw.
    auto& same_size = by_size_[size_class(block.bytes)];
    same_size.reserve(std::bit_ceil(same_size.size() + aside_.size() + 1));
    if (spare_.empty()) {
      spare_.emplace_back();
    }
  } catch (const std::bad_alloc&) {  // A destructor called this.
    lock.unlock();
    expose(block, block.bytes);
    return source_.free(data, block.bytes);
  }
  spare_.front() = block;
  Blocks& list = goes_aside ? aside_ : cache_;
  list.splice(list.end(), spare_, spare_.begin());
  if (goes_aside) {
    room_aside_ -= block.bytes;
    return;
  }
  offer(std::prev(cache_.end()));
  if (const int64_t limit = caching_ ? cache_limit_ : 0;
      cached_bytes_ > limit) {
    shrink_cache(std::move(lock), limit);
  }
}

void Allocator::offer(Blocks::iterator block) {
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

void Allocator::expose([[maybe_unused]] Block block,
                       [[maybe_unused]] int64_t bytes) const {
  if (source_.on_host) {
    ASAN_POISON_MEMORY_REGION(block.data, block.bytes);
    ASAN_UNPOISON_MEMORY_REGION(block.data, bytes);
  }
}

}  // namespace tandem::internal
