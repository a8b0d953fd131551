// Memory between pages that may not be touched. Unlike AddressSanitizer, those
// also stop the machine code that oneDNN generates.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tandem::test {

// It starts full of NaNs. Only one end can lie against a guard: the rest of the
// other end's page is checked for writes on destruction, which aborts.
class GuardedMemory {
 public:
  enum Flush { kStart, kEnd };

  GuardedMemory(int64_t bytes, int64_t alignment, Flush flush);
  GuardedMemory(const GuardedMemory&) = delete;
  GuardedMemory& operator=(const GuardedMemory&) = delete;
  ~GuardedMemory();

  void* data() const { return data_; }
  void make_read_only() const;

 private:
  int64_t bytes_;
  int64_t page_bytes_;  // Between the guards.
  std::byte* pages_;
  std::byte* data_;
};

// While it lives, every workspace and scratchpad is guarded memory.
class GuardedWorkspaces {
 public:
  explicit GuardedWorkspaces(GuardedMemory::Flush flush);
  GuardedWorkspaces(const GuardedWorkspaces&) = delete;
  GuardedWorkspaces& operator=(const GuardedWorkspaces&) = delete;
  ~GuardedWorkspaces();
};

}  // namespace tandem::test
