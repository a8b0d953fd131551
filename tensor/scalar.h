// A C++ number passed to an op.
#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

#include "tensor/dtype.h"

namespace tandem {
namespace internal {
struct ScalarTag;
// Says that the host has looked at a value which may differ in the next call.
// The code that looked may branch on it, so it is not spliced.
void note_host_read();
}  // namespace internal

// Remembers whether it was a bool, an integer or a real, because that decides
// a result's type: an int64 tensor times 2 is int64, and times 2.0 is of the
// default type.
class Scalar {
 public:
  template <class T>
    requires std::is_arithmetic_v<T>
  Scalar(T value) {  // NOLINT(google-explicit-constructor)
    if constexpr (std::is_floating_point_v<T>) {
      dtype_ = DType::kFloat64;
      real_ = static_cast<double>(value);
    } else {
      dtype_ = std::is_same_v<T, bool> ? DType::kBool : DType::kInt64;
      integer_ = static_cast<int64_t>(value);
    }
  }

  DType dtype() const { return dtype_; }  // kBool, kInt64 or kFloat64.

  template <class T>
  T to() const {
    if (tag_ >= 0) {
      internal::note_host_read();
    }
    return dtype_ == DType::kFloat64 ? internal::convert<T>(real_)
                                     : internal::convert<T>(integer_);
  }

 private:
  friend struct internal::ScalarTag;

  DType dtype_;
  int32_t tag_ = -1;
  union {
    double real_;
    int64_t integer_;
  };
};

// Numbers a scalar that is an argument of pure code. The ops that it is passed
// on to can then be repeated with another in its place.
struct internal::ScalarTag {
  static Scalar set(Scalar scalar, std::integral auto number) {
    scalar.tag_ = static_cast<int32_t>(number);
    return scalar;
  }
  static int get(Scalar scalar) { return scalar.tag_; }  // -1 for none.
};

}  // namespace tandem
