// One op's executables, one for each thread count, created on first use.
#pragma once

#include <atomic>
#include <memory>
#include <utility>

#include "tensor/runtime/backend.h"

namespace tandem::internal::cpu {

// A cached executable outlives the thread count that it was made under, and may
// be shared by threads whose counts differ. Work that is planned for a count
// therefore keeps one plan for each. Thread-safe, without a lock.
class Variants {
 public:
  Variants() = default;
  Variants(const Variants&) = delete;
  Variants& operator=(const Variants&) = delete;
  ~Variants() {
    for (const Entry* entry = newest_; entry != nullptr;) {
      delete std::exchange(entry, entry->older);
    }
  }

  // Null if there is none yet.
  const Executable* find(int threads) const {
    for (const Entry* entry = newest_; entry != nullptr; entry = entry->older) {
      if (entry->threads == threads) {
        return entry->executable.get();
      }
    }
    return nullptr;
  }

  const Executable* add(int threads, std::unique_ptr<Executable> executable) {
    auto* entry = new Entry{threads, std::move(executable), newest_};
    while (!newest_.compare_exchange_weak(entry->older, entry)) {
    }
    return entry->executable.get();
  }

 private:
  struct Entry {
    int threads;
    std::unique_ptr<Executable> executable;
    const Entry* older;
  };

  std::atomic<const Entry*> newest_ = nullptr;
};

}  // namespace tandem::internal::cpu
