// Each way to multiply, on every instruction set that this machine has, against
// the definition.
#include "tensor/cpu/matmul/matmul.h"

#include <array>
#include <cmath>
#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "hwy/targets.h"

namespace tandem::internal::cpu {
namespace {

// Small integers, so that every order of summation gives exactly the same.
template <class T, DType kType>
void check(int64_t batch, int64_t m, int64_t k, int64_t n, std::mt19937& rng) {
  const auto operand = [&](const Shape& shape, bool transposed) {
    return OperandType{kType, false,
                       transposed ? dense(shape, {0, 2, 1}) : row_major(shape)};
  };
  const OpSpec spec{Op::kMatmul,
                    kType,
                    {},
                    {operand({batch, m, k}, rng() % 2 == 0),
                     operand({batch, k, n}, rng() % 2 == 0)},
                    {operand({batch, m, n}, false)}};
  std::array<std::vector<T>, 2> inputs;
  for (size_t i : {0, 1}) {
    inputs[i].resize(numel(spec.inputs[i].layout.shape));
    for (T& value : inputs[i]) {
      value = static_cast<T>(rng() % 9) - 4;
    }
  }
  const int64_t* a = spec.inputs[0].layout.strides.begin();
  const int64_t* b = spec.inputs[1].layout.strides.begin();
  std::vector<T> expected(batch * m * n);
  for (int64_t cell = 0; cell < batch * m * n; ++cell) {
    const T* row = &inputs[0][cell / n / m * a[0] + cell / n % m * a[1]];
    const T* column = &inputs[1][cell / n / m * b[0] + cell % n * b[2]];
    T sum = 0;
    for (int64_t p = 0; p < k; ++p) {
      sum += row[p * a[2]] * column[p * b[1]];
    }
    expected[cell] = sum;
  }
  for (int64_t target : {HWY_AVX3, HWY_AVX2, HWY_SSE2}) {
    if ((hwy::SupportedTargets() & target) != 0) {
      hwy::SetSupportedTargetsForTest(target);
      std::vector<T> actual(expected.size(), NAN);
      prepare_matmul(spec)->run(std::array<void*, 3>{
          inputs[0].data(), inputs[1].data(), actual.data()});
      EXPECT_TRUE(actual == expected)
          << batch << " of " << m << " by " << k << " by " << n << " on "
          << hwy::TargetName(target);
      hwy::SetSupportedTargetsForTest(0);
    }
  }
}

TEST(Matmul, AgreesWithTheDefinitionOnRandomShapes) {
  constexpr int64_t kSizes[] = {1, 2, 7, 16, 23, 48, 64, 100, 131, 300};
  std::mt19937 rng(0);
  for (int trial = 0; trial < 150; ++trial) {
    const std::array sizes{kSizes[rng() % 10], kSizes[rng() % 10],
                           kSizes[rng() % 10]};
    const int64_t batch = trial % 4 == 0 ? 3 : 1;
    check<float, DType::kFloat32>(batch, sizes[0], sizes[1], sizes[2], rng);
    check<double, DType::kFloat64>(batch, sizes[0], sizes[1], sizes[2], rng);
  }
}

}  // namespace
}  // namespace tandem::internal::cpu
