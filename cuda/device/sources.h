// What the source of every kernel is built from.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string_view>

#include "tensor/dtype.h"

namespace tandem::internal::cuda {

extern const std::string_view kPrelude;

inline constexpr int64_t kMaxThreads = 256;  // As in the prelude.
inline constexpr int64_t kWarp = 32;

// The threads to give to `trips` of work: a power of two, as `most` is.
inline int64_t threads_for(int64_t trips, int64_t most) {
  return static_cast<int64_t>(std::bit_ceil<uint64_t>(std::min(trips, most)));
}

// The C++ name of `dtype` in kernel source.
const char* type_name(DType dtype);

// The type for offsets up to `extent`. 32-bit arithmetic is much the faster,
// and the limit leaves it room to step past the end.
inline const char* index_type(int64_t extent) {
  return extent < (int64_t{1} << 30) ? "int" : "Int64";
}

// The arguments for a `Divisor`, and for a number of the type that `dtype`
// widens to.
int64_t divisor_word(int64_t divisor);
int64_t real_word(double value, DType dtype);

}  // namespace tandem::internal::cuda
