#include "cuda/device/sources.h"

#include <bit>

namespace tandem::internal::cuda {

constexpr std::string_view kPrelude =
#include "cuda/device/pointwise_bodies.inc"
// Each of these uses those before it.
#include "cuda/device/prelude.inc"
// Loads and stores.
#include "cuda/device/packs.inc"
// Sums and maxima.
#include "cuda/device/reductions.inc"
    ;

// The upper half is the m for which n / d == (n + (n m >> 32)) >> s, where 2^s
// is the first power of two from d on (Granlund and Montgomery, 1994). If bit
// 31 is set, it is the rest of d instead.
int64_t divisor_word(int64_t divisor) {
  const auto d = static_cast<uint64_t>(divisor);
  if (d >> 31 != 0) {
    return static_cast<int64_t>(d >> 31 << 32 | 0x80000000 | (d & 0x7fffffff));
  }
  const uint64_t m = ((std::bit_ceil(d) - d) << 32) / d + 1;
  return static_cast<int64_t>(m << 32 | d);
}

int64_t real_word(double value, DType dtype) {
  return dtype == DType::kFloat64
             ? std::bit_cast<int64_t>(value)
             : int64_t{std::bit_cast<uint32_t>(static_cast<float>(value))};
}

const char* type_name(DType dtype) {
  switch (dtype) {
    case DType::kBool:
      return "bool";
    case DType::kUInt8:
      return "UInt8";
    case DType::kInt8:
      return "Int8";
    case DType::kInt16:
      return "Int16";
    case DType::kInt32:
      return "int";
    case DType::kInt64:
      return "Int64";
    case DType::kFloat16:
      return "Float16";
    case DType::kBFloat16:
      return "BFloat16";
    case DType::kFloat32:
      return "float";
    case DType::kFloat64:
      return "double";
    default:
      fail_unsupported(dtype);
  }
}

}  // namespace tandem::internal::cuda
