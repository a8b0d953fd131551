// A thread-safe map from keys to shared values that forgets the entries used
// longest ago when it is full.
#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/types/span.h"
#include "tensor/ir/op_spec.h"
#include "tensor/runtime/hash_map.h"

namespace tandem::internal {

template <class Value>
class LruCache {
 public:
  // Returns the bytes that an entry keeps.
  using Weigh = size_t (*)(const Key& key, const Value& value);

  // The entries keep at most `max_bytes`, but the newest stays whatever it
  // weighs. A null `weigh` is for entries that are only keys.
  LruCache(size_t max_bytes, Weigh weigh, size_t max_entries = SIZE_MAX)
      : capacity_(max_bytes), max_entries_(max_entries), weigh_(weigh) {}

  // Null on a miss, or if null is what was kept.
  std::shared_ptr<const Value> find(const Key& key) {
    const std::lock_guard lock(mutex_);
    const Entry* entry = use(key);
    return entry != nullptr ? entry->value : nullptr;
  }

  // A key that is there already keeps its value.
  void insert(const Key& key, const std::shared_ptr<const Value>& value) {
    Entries made{{key, value,
                  value != nullptr
                      ? weigh_(key, *value)
                      : sizeof(Entry) + key.size() * sizeof key[0]}};
    const std::lock_guard lock(mutex_);
    if (index_.emplace(made.front().key, made.begin()).second) {
      weight_ += made.front().weight;
      entries_.splice(entries_.end(), made);
    }
    while ((weight_ > capacity_ || entries_.size() > max_entries_) &&
           entries_.size() > 1) {
      weight_ -= entries_.front().weight;
      index_.erase(entries_.front().key);
      entries_.pop_front();
    }
  }

  // Calls `make` on a miss, without the lock, so that other threads go on.
  template <class Make>
  std::shared_ptr<const Value> find_or_make(const Key& key, Make make) {
    std::unique_lock lock(mutex_);
    if (const Entry* entry = use(key)) {
      return entry->value;
    }
    lock.unlock();
    std::shared_ptr<const Value> value = make();
    insert(key, value);
    return value;
  }

  std::mutex& mutex() { return mutex_; }  // For `hold_during_fork`.

  bool full() const {
    const std::lock_guard lock(mutex_);
    return weight_ >= capacity_;
  }

  // The one used longest ago first.
  std::vector<std::shared_ptr<const Value>> values() const {
    const std::lock_guard lock(mutex_);
    std::vector<std::shared_ptr<const Value>> result;
    for (const auto& entry : entries_) {
      result.push_back(entry.value);
    }
    return result;
  }

 private:
  struct Entry {
    Key key;
    std::shared_ptr<const Value> value;
    size_t weight;
  };
  using Entries = std::list<Entry>;

  // A steady loop asks for what it did last, which needs no hash.
  const Entry* use(const Key& key) {
    if (entries_.empty() || entries_.back().key != key) {
      const auto found = index_.find(key);
      if (found == index_.end()) {
        return nullptr;
      }
      entries_.splice(entries_.end(), entries_, found->second);
    }
    return &entries_.back();
  }

  const size_t capacity_;
  const size_t max_entries_;
  const Weigh weigh_;
  mutable std::mutex mutex_;
  size_t weight_ = 0;
  Entries entries_;
  HashMap<absl::Span<const int64_t>, typename Entries::iterator> index_;
};

}  // namespace tandem::internal
