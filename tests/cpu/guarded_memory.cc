#include "tests/cpu/guarded_memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <memory>

#include "absl/log/check.h"
#include "tensor/cpu/process/host_memory.h"

namespace tandem::test {
namespace {

constexpr int64_t kPage = 4096;
constexpr int64_t kGuard = 64 << 20;  // A wrong stride jumps far.
constexpr std::byte kFill{0xff};      // As a float or a double, a NaN.

int64_t round_up(int64_t bytes, int64_t step) {
  return (bytes + step - 1) / step * step;
}

GuardedMemory::Flush workspace_flush;

internal::Buffer guarded_workspace(int64_t bytes) {
  const auto memory = std::make_shared<GuardedMemory>(
      bytes, internal::cpu::kCacheLine, workspace_flush);
  return {memory->data(), bytes, memory};
}

}  // namespace

GuardedMemory::GuardedMemory(int64_t bytes, int64_t alignment, Flush flush)
    : bytes_(bytes), page_bytes_(round_up(bytes, kPage)) {
  void* all = mmap(nullptr, page_bytes_ + 2 * kGuard, PROT_NONE,
                   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  PCHECK(all != MAP_FAILED);
  pages_ = static_cast<std::byte*>(all) + kGuard;
  PCHECK(mprotect(pages_, page_bytes_, PROT_READ | PROT_WRITE) == 0);
  std::fill_n(pages_, page_bytes_, kFill);
  data_ =
      pages_ + (flush == kStart ? 0 : page_bytes_ - round_up(bytes, alignment));
}

GuardedMemory::~GuardedMemory() {
  const auto untouched = [](std::byte value) { return value == kFill; };
  CHECK(std::all_of(pages_, data_, untouched)) << "a write before the start";
  CHECK(std::all_of(data_ + bytes_, pages_ + page_bytes_, untouched))
      << "a write past the end";
  munmap(pages_ - kGuard, page_bytes_ + 2 * kGuard);
}

void GuardedMemory::make_read_only() const {
  PCHECK(mprotect(pages_, page_bytes_, PROT_READ) == 0);
}

GuardedWorkspaces::GuardedWorkspaces(GuardedMemory::Flush flush) {
  workspace_flush = flush;
  internal::cpu::set_workspace_source(guarded_workspace);
}

GuardedWorkspaces::~GuardedWorkspaces() {
  internal::cpu::set_workspace_source(nullptr);
}

}  // namespace tandem::test
