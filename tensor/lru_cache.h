// A thread-safe map from words to shared values that forgets the entry used
// longest ago when it is full.
#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "tensor/call.h"

namespace tandem::internal {

template <class Value>
class LruCache {
 public:
  explicit LruCache(size_t capacity) : capacity_(capacity) {}

  // Calls `make` on a miss, without the lock, so that other threads go on.
  template <class Make>
  std::shared_ptr<const Value> find_or_make(const Words& key, Make make) {
    std::unique_lock lock(mutex_);
    if (auto found = index_.find(key); found != index_.end()) {
      entries_.splice(entries_.end(), entries_, found->second);
      return found->second->second;
    }
    lock.unlock();
    std::shared_ptr<const Value> value = make();
    lock.lock();
    if (!index_.contains(key)) {
      const auto entry = entries_.emplace(entries_.end(), key, value);
      index_.emplace(entry->first, entry);
    }
    if (entries_.size() > capacity_) {
      index_.erase(entries_.front().first);
      entries_.pop_front();
    }
    return value;
  }

  std::mutex& mutex() { return mutex_; }  // For `hold_during_fork`.

  bool full() const {
    const std::lock_guard lock(mutex_);
    return entries_.size() >= capacity_;
  }

  // The one used longest ago first.
  std::vector<std::shared_ptr<const Value>> values() const {
    const std::lock_guard lock(mutex_);
    std::vector<std::shared_ptr<const Value>> result;
    for (const auto& entry : entries_) {
      result.push_back(entry.second);
    }
    return result;
  }

 private:
  using Entries = std::list<std::pair<Words, std::shared_ptr<const Value>>>;

  const size_t capacity_;
  mutable std::mutex mutex_;
  Entries entries_;
  absl::flat_hash_map<absl::Span<const int64_t>, typename Entries::iterator>
      index_;
};

}  // namespace tandem::internal
