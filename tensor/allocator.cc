#include "tensor/allocator.h"

#include <sanitizer/asan_interface.h>

#include <algorithm>
#include <bit>

#include "tensor/fail.h"

namespace tandem::internal {
namespace {

// Eight sizes to each power of two: at most an eighth is wasted, and batches of
// nearly the same size share blocks.
int64_t block_size(int64_t bytes) {
  const auto step = std::max<int64_t>(
      64, static_cast<int64_t>(std::bit_floor<uint64_t>(bytes) / 8));
  return std::max<int64_t>((bytes + step - 1) / step, 1) * step;
}

}  // namespace

Buffer::Buffer(Allocator& allocator, int64_t bytes)
    : allocator_(allocator), bytes_(bytes), data_(allocator.acquire(bytes)) {}

Buffer::~Buffer() { allocator_.release(data_, bytes_); }

MemoryStats Allocator::stats() const {
  const std::lock_guard lock(mutex_);
  return stats_;
}

void Allocator::reset_peak() {
  const std::lock_guard lock(mutex_);
  stats_.peak_bytes = stats_.live_bytes;
}

void* Allocator::acquire(int64_t bytes) {
  const int64_t size = block_size(bytes);
  const std::lock_guard lock(mutex_);
  void* data = nullptr;
  if (auto found = by_size_.find(size);
      found != by_size_.end() && !found->second.empty()) {
    // The block freed last is the likeliest to be in the processor's cache.
    data = found->second.back()->data;
    cache_.erase(found->second.back());
    found->second.pop_back();
    cached_bytes_ -= size;
  } else {
    data = source_.allocate(size);
  }
  if (data == nullptr) {
    shrink_cache(0);
    data = source_.allocate(size);
  }
  if (data == nullptr) {
    fail("out of memory: cannot allocate ", bytes, " bytes; tensors hold ",
         stats_.live_bytes, " bytes");
  }
  stats_.live_bytes += bytes;
  stats_.peak_bytes = std::max(stats_.peak_bytes, stats_.live_bytes);
  cache_limit_ = std::max(cache_limit_, stats_.peak_bytes);
  ASAN_POISON_MEMORY_REGION(data, size);
  ASAN_UNPOISON_MEMORY_REGION(data, bytes);
  return data;
}

void Allocator::release(void* data, int64_t bytes) {
  const int64_t size = block_size(bytes);
  ASAN_POISON_MEMORY_REGION(data, size);
  const std::lock_guard lock(mutex_);
  stats_.live_bytes -= bytes;
  by_size_[size].push_back(cache_.insert(cache_.end(), {data, size}));
  cached_bytes_ += size;
  shrink_cache(cache_limit_);
}

void Allocator::shrink_cache(int64_t limit) {
  for (; cached_bytes_ > limit; cache_.pop_front()) {
    const Block block = cache_.front();
    auto& same_size = by_size_[block.bytes];
    same_size.erase(same_size.begin());
    cached_bytes_ -= block.bytes;
    ASAN_UNPOISON_MEMORY_REGION(block.data, block.bytes);
    source_.free(block.data, block.bytes);
  }
}

}  // namespace tandem::internal
