// The two 16-bit floats. They have no arithmetic of their own: values convert
// to and from them by way of float, rounding to the nearest and ties to even.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "tensor/dtype.h"

namespace tandem::internal {

class Float16 {
 public:
  Float16() = default;
  explicit Float16(float value) : value_(static_cast<_Float16>(value)) {}
  explicit operator float() const { return value_; }

 private:
  _Float16 value_;
};

// The upper half of a float.
class BFloat16 {
 public:
  BFloat16() = default;
  explicit BFloat16(float value) {
    const auto bits = std::bit_cast<uint32_t>(value);
    bits_ =
        std::isnan(value) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
  explicit operator float() const {
    return std::bit_cast<float>(uint32_t{bits_} << 16);
  }

 private:
  uint16_t bits_;
};

// As visit_dtype, for the code that only moves and converts values.
template <class F>
decltype(auto) visit_stored_dtype(DType dtype, F f) {
  return dtype == DType::kFloat16    ? f(Float16{})
         : dtype == DType::kBFloat16 ? f(BFloat16{})
                                     : visit_dtype(dtype, f);
}

}  // namespace tandem::internal
