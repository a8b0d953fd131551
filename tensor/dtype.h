// Element types.
#pragma once

#include <atomic>
#include <cfloat>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <iterator>
#include <type_traits>

namespace tandem {

// An op on kFloat16 or kBFloat16 computes in float32, and rounds its result.
// Nothing depends on the order of the types but the rows of tables.
enum class DType {
  kBool,
  kUInt8,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
};

std::ostream& operator<<(std::ostream& out, DType dtype);

// The type of a factory's reals, and of a real result of integers, as in
// `arange(3) / 2`. It starts as float32, and is one for the whole process.
void set_default_dtype(DType dtype);  // Throws unless it is floating-point.
inline DType get_default_dtype();

namespace internal {

extern constinit std::atomic<DType> default_dtype;

// An op's result is of the highest category among its operands.
enum class Category : uint8_t { kBool, kInteger, kFloating };

struct DTypeTraits {
  const char* name;
  int64_t bytes;
  Category category;
  int digits;  // Bits of precision, a float's implicit one included.
  double lowest, largest;  // Of its finite values.
};

// clang-format off
// A row for each DType, in its order.
inline constexpr DTypeTraits kDTypes[] = {
    {"bool",     1, Category::kBool,      1, 0,           1},
    {"uint8",    1, Category::kInteger,   8, 0,           UINT8_MAX},
    {"int8",     1, Category::kInteger,   7, INT8_MIN,    INT8_MAX},
    {"int16",    2, Category::kInteger,  15, INT16_MIN,   INT16_MAX},
    {"int32",    4, Category::kInteger,  31, INT32_MIN,   INT32_MAX},
    {"int64",    8, Category::kInteger,  63, -0x1p63,     0x1p63},
    {"float16",  2, Category::kFloating, 11, -65504,      65504},
    {"bfloat16", 2, Category::kFloating,  8, -0x1.fep127, 0x1.fep127},
    {"float32",  4, Category::kFloating, 24, -FLT_MAX,    FLT_MAX},
    {"float64",  8, Category::kFloating, 53, -DBL_MAX,    DBL_MAX},
};
// clang-format on

[[noreturn]] void fail_unsupported(DType dtype);

constexpr const DTypeTraits& traits(DType dtype) {
  if (static_cast<size_t>(dtype) >= std::size(kDTypes)) {
    fail_unsupported(dtype);
  }
  return kDTypes[static_cast<size_t>(dtype)];
}

constexpr int64_t size_of(DType dtype) { return traits(dtype).bytes; }

constexpr bool is_floating(DType dtype) {
  return traits(dtype).category == Category::kFloating;
}

constexpr bool is_half(DType dtype) {
  return dtype == DType::kFloat16 || dtype == DType::kBFloat16;
}

// The type in which values of `dtype` are read and computed with.
constexpr DType widened(DType dtype) {
  return is_half(dtype) ? DType::kFloat32 : dtype;
}

// As torch.promote_types: the one of the higher category, or else the narrowest
// type of their category that has the range and the precision of both.
constexpr DType promote(DType a, DType b) {
  const DTypeTraits &x = traits(a), &y = traits(b);
  if (a == b || x.category != y.category) {
    return x.category < y.category ? b : a;
  }
  const auto holds = [](const DTypeTraits& wide, const DTypeTraits& other) {
    return wide.category == other.category && wide.digits >= other.digits &&
           wide.lowest <= other.lowest && wide.largest >= other.largest;
  };
  const DTypeTraits* best = nullptr;
  for (const DTypeTraits& type : kDTypes) {
    if (holds(type, x) && holds(type, y) &&
        (best == nullptr || type.bytes < best->bytes)) {
      best = &type;
    }
  }
  return static_cast<DType>(best - kDTypes);
}

template <class T>
constexpr DType dtype_of() {
  constexpr bool kSigned = std::is_integral_v<T> && std::is_signed_v<T>;
  if constexpr (std::is_same_v<T, bool>) {
    return DType::kBool;
  } else if constexpr (std::is_same_v<T, uint8_t>) {
    return DType::kUInt8;
  } else if constexpr (std::is_same_v<T, int8_t>) {
    return DType::kInt8;
  } else if constexpr (std::is_same_v<T, int16_t>) {
    return DType::kInt16;
  } else if constexpr (kSigned && sizeof(T) == 4) {
    return DType::kInt32;
  } else if constexpr (kSigned && sizeof(T) == 8) {
    return DType::kInt64;
  } else if constexpr (std::is_same_v<T, float>) {
    return DType::kFloat32;
  } else {
    static_assert(std::is_same_v<T, double>,
                  "tensors hold bool, uint8_t, int8_t, int16_t, int32_t, "
                  "int64_t, float or double");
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
    case DType::kInt8:
      return f(int8_t{});
    case DType::kInt16:
      return f(int16_t{});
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

inline DType get_default_dtype() {
  return internal::default_dtype.load(std::memory_order_relaxed);
}

}  // namespace tandem
