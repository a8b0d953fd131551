#include "tensor/cpu/process/host_memory.h"

#include <sys/mman.h>
#include <sys/sysinfo.h>

#include <cstdlib>

#include "absl/base/no_destructor.h"
#include "tensor/runtime/fork.h"

namespace tandem::internal::cpu {
namespace {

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

Buffer (*workspace_source)(int64_t) = nullptr;

[[gnu::constructor]] void survive_forks() {
  hold_during_fork(host_allocator().mutex());
}

}  // namespace

int64_t total_host_memory() {
  static const int64_t bytes = [] {
    struct sysinfo machine{};
    return sysinfo(&machine) == 0
               ? static_cast<int64_t>((machine.totalram + machine.totalswap) *
                                      machine.mem_unit)
               : INT64_MAX;
  }();
  return bytes;
}

Allocator& host_allocator() {
  static absl::NoDestructor<Allocator> allocator(
      MemorySource{allocate, deallocate}, kMinCacheBytes);
  return *allocator;
}

Buffer take_workspace(int64_t bytes) {
  if (bytes == 0) {
    return {nullptr, 0, nullptr};
  }
  return workspace_source != nullptr ? workspace_source(bytes)
                                     : Buffer(host_allocator(), bytes);
}

void set_workspace_source(Buffer (*source)(int64_t bytes)) {
  workspace_source = source;
}

}  // namespace tandem::internal::cpu
