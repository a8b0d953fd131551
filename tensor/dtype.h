// Element types.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <type_traits>

namespace tandem {

// An op on kFloat16 or kBFloat16 computes in float32, and rounds its result.
enum class DType {
  kBool,
  kUInt8,
  kInt32,
  kInt64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
};

std::ostream& operator<<(std::ostream& out, DType dtype);

namespace internal {

constexpr bool is_floating(DType dtype) { return dtype >= DType::kFloat16; }

constexpr bool is_half(DType dtype) {
  return dtype == DType::kFloat16 || dtype == DType::kBFloat16;
}

// The type in which values of `dtype` are read and computed with.
constexpr DType widened(DType dtype) {
  return is_half(dtype) ? DType::kFloat32 : dtype;
}

[[noreturn]] void fail_unsupported(DType dtype);

inline int64_t size_of(DType dtype) {
  static constexpr int64_t kSizes[] = {1, 1, 4, 8, 2, 2, 4, 8};
  if (dtype < DType::kBool || dtype > DType::kFloat64) {
    fail_unsupported(dtype);
  }
  return kSizes[static_cast<int>(dtype)];
}

// The narrowest type that holds values of both, as in torch.promote_types.
constexpr DType promote(DType a, DType b) {
  return a != b && is_half(a) && is_half(b) ? DType::kFloat32 : a < b ? b : a;
}

template <class T>
constexpr DType dtype_of() {
  constexpr bool kSigned = std::is_integral_v<T> && std::is_signed_v<T>;
  if constexpr (std::is_same_v<T, bool>) {
    return DType::kBool;
  } else if constexpr (std::is_same_v<T, uint8_t>) {
    return DType::kUInt8;
  } else if constexpr (kSigned && sizeof(T) == 4) {
    return DType::kInt32;
  } else if constexpr (kSigned && sizeof(T) == 8) {
    return DType::kInt64;
  } else if constexpr (std::is_same_v<T, float>) {
    return DType::kFloat32;
  } else {
    static_assert(std::is_same_v<T, double>,
                  "tensors hold bool, uint8_t, int32_t, int64_t, float or "
                  "double");
    return DType::kFloat64;
  }
}

// Calls `f` with a zero of the C++ type that `dtype` names.
template <class F>
decltype(auto) visit_dtype(DType dtype, F f) {
  switch (dtype) {
    case DType::kBool:
      return f(bool{});
    case DType::kUInt8:
      return f(uint8_t{});
    case DType::kInt32:
      return f(int32_t{});
    case DType::kInt64:
      return f(int64_t{});
    case DType::kFloat32:
      return f(float{});
    case DType::kFloat64:
      return f(double{});
    default:
      fail_unsupported(dtype);
  }
}

// static_cast, but defined for every value: a NaN or a float beyond int64
// becomes the lowest int64, and narrower integers wrap.
template <class To, class From>
constexpr To convert(From value) {
  if constexpr (std::is_class_v<From>) {  // A type of half.h.
    return convert<To>(static_cast<float>(value));
  } else if constexpr (std::is_class_v<To>) {
    return To(static_cast<float>(value));
  } else if constexpr (std::is_floating_point_v<From> &&
                       std::is_integral_v<To> && !std::is_same_v<To, bool>) {
    const bool fits = value >= From(-0x1p63) && value < From(0x1p63);
    return static_cast<To>(fits ? static_cast<int64_t>(value) : INT64_MIN);
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace internal
}  // namespace tandem
