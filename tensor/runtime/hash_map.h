// The hash map of code that must survive running out of memory. Abseil's tables
// are left corrupt if an allocation throws while they grow.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <functional>
#include <unordered_map>
#include <utility>

#include "absl/hash/hash.h"
#include "tensor/runtime/recycled.h"

namespace tandem::internal {

template <class Key, class Value>
using HashMap =
    std::unordered_map<Key, Value, absl::Hash<Key>, std::equal_to<Key>,
                       Recycling<std::pair<const Key, Value>>>;

// Numbers keys from 0, in the order that they first come.

// A flat table with linear probing, since it is used for each operand of each
// recorded op. Running out of memory leaves it as it was.
template <class Key>
class Numbering {
 public:
  size_t size() const { return size_; }

  // The number is new if it equals the size from before.
  int number(const Key& key) {
    if (2 * size_ >= slots_.size()) {
      reserve(size_ + 1);
    }
    Slot& slot = find(slots_, key);
    if (slot.number < 0) {
      slot = {key, static_cast<int>(size_++)};
    }
    return slot.number;
  }

  void reserve(size_t count) {
    if (2 * count <= slots_.size()) {
      return;
    }
    Slots larger(std::bit_ceil(std::max<size_t>(2 * count, 16)));
    for (const Slot& slot : slots_) {
      if (slot.number >= 0) {
        find(larger, slot.key) = slot;
      }
    }
    slots_ = std::move(larger);
  }

 private:
  struct Slot {
    Key key{};
    int number = -1;
  };
  using Slots = RecycledVector<Slot>;

  static Slot& find(Slots& slots, const Key& key) {
    for (size_t at = absl::HashOf(key);; ++at) {
      Slot& slot = slots[at & (slots.size() - 1)];
      if (slot.number < 0 || slot.key == key) {
        return slot;
      }
    }
  }

  Slots slots_;
  size_t size_ = 0;
};

}  // namespace tandem::internal
