// What the source of every kernel is built from.
#pragma once

#include <cstdint>
#include <string_view>

#include "tensor/dtype.h"

namespace tandem::internal::cuda {

extern const std::string_view kPrelude;

inline constexpr int64_t kMaxThreads = 256;  // As in the prelude.
inline constexpr int64_t kWarp = 32;

// The C++ name of `dtype` in kernel source.
const char* type_name(DType dtype);

// The type for offsets up to `extent`. 32-bit arithmetic is much the faster,
// and the limit leaves it room to step past the end.
inline constexpr int64_t kMaxNarrowExtent = (int64_t{1} << 30) - 1;
inline const char* index_type(int64_t extent) {
  return extent <= kMaxNarrowExtent ? "int" : "Int64";
}

// The argument for a `Divisor` of that index type.
int64_t divisor_word(int64_t divisor, int64_t extent);

}  // namespace tandem::internal::cuda
