// The hash map of code that must survive running out of memory. Abseil's tables
// are left corrupt if an allocation throws while they grow.
#pragma once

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

}  // namespace tandem::internal
