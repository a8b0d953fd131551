#include "tensor/cpu/host_memory.h"

#include <sys/mman.h>

#include <cstdlib>

#include "absl/base/no_destructor.h"

namespace tandem::internal::cpu {
namespace {

constexpr int64_t kCacheLine = 64;
constexpr int64_t kMappedFrom = 1 << 20;
constexpr int64_t kMinCacheBytes = 256 << 20;

// Large blocks are mapped directly, to ask for huge pages and to give them
// back to the system when they leave the cache.
void* allocate(int64_t bytes) {
  if (bytes < kMappedFrom) {
    return std::aligned_alloc(kCacheLine, bytes);
  }
  void* block = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) {
    return nullptr;
  }
  madvise(block, bytes, MADV_HUGEPAGE);
  return block;
}

void deallocate(void* block, int64_t bytes) {
  if (bytes < kMappedFrom) {
    std::free(block);
  } else {
    munmap(block, bytes);
  }
}

}  // namespace

Allocator& host_allocator() {
  static absl::NoDestructor<Allocator> allocator(
      MemorySource{allocate, deallocate}, kMinCacheBytes);
  return *allocator;
}

}  // namespace tandem::internal::cpu
