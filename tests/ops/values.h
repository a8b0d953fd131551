// An array of doubles on the host. The references compute on these, so they
// share no arithmetic and no indexing with the library.
#pragma once

#include <cstdint>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "tandem.h"

namespace tandem::test {

using Index = Shape;

struct Values {
  // `index` may be one of a shape that this one broadcasts to.
  double at(const Index& index) const { return data[position(index)]; }
  size_t position(const Index& index) const;

  Shape shape;
  std::vector<double> data;  // Row-major.
  DType dtype = DType::kFloat64;
};

int64_t count_of(const Shape& shape);
void for_each_index(const Shape& shape,
                    const std::function<void(const Index&)>& visit);
Values generate(const Shape& shape,
                const std::function<double(const Index&)>& element);

// Shuffled values between `low` and `high` that float32 holds exactly. They
// keep apart, so that a small step changes no maximum.
Values spread(const Shape& shape, double low, double high, std::mt19937& rng);

// Floating-point values become `floating`; the others keep their type.
Tensor to_tensor(const Values& values, DType floating, Device device);
Values to_values(const Tensor& tensor);

// Describes the first difference, or is empty. The tolerance is relative to an
// element plus a typical one, because a sum that cancels keeps its terms'
// error.
std::string difference(const Values& actual, const Values& expected,
                       double tolerance);

inline double tolerance_of(DType dtype) {
  // For a half type it is two units in the last place.
  return dtype == DType::kFloat64    ? 1e-11
         : dtype == DType::kFloat16  ? 0x1p-9
         : dtype == DType::kBFloat16 ? 0x1p-6
                                     : 1e-5;
}

}  // namespace tandem::test
