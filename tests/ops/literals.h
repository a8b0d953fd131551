// Short ways to write a vector in a test.
#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "tandem.h"

namespace tandem::test {

using Int64s = std::vector<int64_t>;
inline constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();

inline Tensor reals(const std::vector<double>& values) {
  return tensor(values, {std::ssize(values)});
}
inline Tensor whole(const Int64s& values) {
  return tensor(values, {std::ssize(values)});
}

}  // namespace tandem::test
