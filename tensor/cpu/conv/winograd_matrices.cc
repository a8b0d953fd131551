#include "tensor/cpu/conv/winograd_matrices.h"

#include <cmath>
#include <vector>

#include "tensor/cpu/parallel.h"

namespace tandem::internal::cpu {
namespace {

constexpr std::array<double, Winograd::kMaxPoints - 1> kPlaces{0,    1,   -1, 2,
                                                               -0.5, 0.5, -2};

// The coefficients of the product of (x - place) over the first `count` places,
// but for number `skipped`.
std::vector<double> vanishing_polynomial(int64_t count, int64_t skipped) {
  std::vector<double> product{1};
  for (int64_t q = 0; q < count; ++q) {
    if (q != skipped) {
      product.insert(product.begin(), 0);
      for (size_t i = 0; i + 1 < product.size(); ++i) {
        product[i] -= kPlaces[q] * product[i + 1];
      }
    }
  }
  return product;
}

}  // namespace

Winograd::Winograd(int64_t size, int64_t taps)
    : taps(taps),
      tiles(divide_up(size, kMaxPoints - taps + 1)),
      outputs(divide_up(size, tiles)),
      points(outputs + taps - 1) {
  const int64_t finite = points - 1;
  for (int64_t p = 0; p < points; ++p) {
    const int64_t row = p * kMaxPoints;
    const std::vector<double> polynomial = vanishing_polynomial(finite, p);
    std::ranges::copy(polynomial, b_.begin() + row);
    if (p == finite) {
      a_[row + outputs - 1] = g_[row + taps - 1] = 1;
      continue;
    }
    double value = 0;
    for (size_t i = 0; i < polynomial.size(); ++i) {
      value += polynomial[i] * std::pow(kPlaces[p], i);
    }
    for (int64_t i = 0; i < kMaxPoints; ++i) {
      a_[row + i] = std::pow(kPlaces[p], i);
      g_[row + i] = std::pow(kPlaces[p], i) / value;
    }
  }
}

}  // namespace tandem::internal::cpu
