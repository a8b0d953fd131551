// Products of strided views, sums of products, and packed operands, between
// guard pages and on every instruction set that this machine has.
#include <cmath>
#include <list>
#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "hwy/targets.h"
#include "tensor/cpu/matmul/matmul.h"
#include "tensor/ir/matrices.h"
#include "tests/cpu/guarded_memory.h"
#include "tests/cpu/teams.h"

namespace tandem::test {
namespace {

using internal::Layout;
using internal::Op;
using internal::OpSpec;
using Floats = std::vector<float>;

// What lies between its elements is NaN.
struct View {
  Layout layout;
  Floats memory;
};

class MatmulSweep : public testing::Test {
 protected:
  int64_t upto(int64_t most) { return 1 + static_cast<int64_t>(rng_() % most); }

  // Often tiny or of whole vectors, since those take other paths.
  int64_t side() {
    const int64_t kinds[] = {1,         upto(5),   upto(30),  16 * upto(6),
                             upto(140), upto(600), upto(9000)};
    return kinds[rng_() % std::size(kinds)];
  }

  // Small integers sum to the same in any order, and their thirds do not.
  View view(const Shape& shape, bool transposed, float scale = 1) {
    const int64_t leading =
        shape[transposed ? 1 : 2] + (upto(3) == 1 ? upto(40) : 0);
    const int64_t spacings[] = {0, 3, leading * shape[transposed ? 2 : 1]};
    const Shape strides{spacings[rng_() % 3], transposed ? 1 : leading,
                        transposed ? leading : 1};
    View result{{shape, strides}};
    result.memory.assign(internal::extent(result.layout), NAN);
    for (int64_t i = 0; i < shape[0] * shape[1]; ++i) {
      float* row =
          &result.memory[i / shape[1] * strides[0] + i % shape[1] * strides[1]];
      for (int64_t j = 0, step = strides[2], n = shape[2]; j < n; ++j) {
        row[j * step] = static_cast<float>(upto(9) - 5) * scale;
      }
    }
    return result;
  }

  static void add_product(const View& a, const View& b, Floats& sums) {
    const int64_t m = a.layout.shape[1], k = a.layout.shape[2],
                  n = b.layout.shape[2];
    const int64_t* s = a.layout.strides.begin();
    const int64_t* t = b.layout.strides.begin();
    for (int64_t cell = 0; cell < std::ssize(sums); ++cell) {
      const float* row = &a.memory[cell / n / m * s[0] + cell / n % m * s[1]];
      const float* column = &b.memory[cell / n / m * t[0] + cell % n * t[2]];
      float sum = 0;
      for (int64_t p = 0; p < k; ++p) {
        sum += row[p * s[2]] * column[p * t[1]];
      }
      sums[cell] += sum;
    }
  }

  Floats run(Op op, const std::vector<View>& inputs, const Shape& shape) const {
    OpSpec spec{.op = op, .outputs = {{.layout = internal::row_major(shape)}}};
    std::list<GuardedMemory> memories;
    std::vector<void*> operands;
    const auto allocate = [&](int64_t count) {
      return operands.emplace_back(
          memories.emplace_back(count * sizeof(float), sizeof(float), flush_)
              .data());
    };
    for (const View& input : inputs) {
      spec.inputs.push_back({.layout = input.layout});
      std::ranges::copy(input.memory, static_cast<float*>(
                                          allocate(std::ssize(input.memory))));
      memories.back().make_read_only();
    }
    const auto* result = static_cast<float*>(allocate(internal::numel(shape)));
    const auto executable = internal::cpu::prepare_matmul(spec);
    const GuardedWorkspaces workspaces(flush_);
    run_with({threads_}, [&] { executable->run(operands); });
    return {result, result + internal::numel(shape)};
  }

  void on_each_machine(const std::function<void()>& check) {
    for (int64_t target : {HWY_AVX3, HWY_AVX2, HWY_SSE2}) {
      if ((hwy::SupportedTargets() & target) != 0) {
        hwy::SetSupportedTargetsForTest(target);
        threads_ = static_cast<int>(upto(4));
        flush_ = upto(4) == 1 ? GuardedMemory::kStart : GuardedMemory::kEnd;
        SCOPED_TRACE(testing::Message() << hwy::TargetName(target) << " on "
                                        << threads_ << " threads");
        check();
        hwy::SetSupportedTargetsForTest(0);
      }
    }
  }

  static bool is_quick(int64_t batch, int64_t m, int64_t k, int64_t n) {
    return batch * m * k * n <= 4'000'000 &&
           batch * std::max({m * k, k * n, m * n}) <= 200'000;
  }

 private:
  std::mt19937 rng_{0};
  int threads_ = 1;
  GuardedMemory::Flush flush_ = GuardedMemory::kEnd;
};

TEST_F(MatmulSweep, ReadsViewsInPlace) {
  for (int trial = 0; trial < 600;) {
    const int64_t batch = upto(4) == 1 ? upto(9) : 1;
    const int64_t m = side(), k = side(), n = side();
    if (!is_quick(batch, m, k, n)) {
      continue;
    }
    ++trial;
    const View a = view({batch, m, k}, upto(2) == 1);
    const View b = view({batch, k, n}, upto(2) == 1);
    Floats expected(batch * m * n);
    add_product(a, b, expected);
    on_each_machine([&] {
      EXPECT_TRUE(run(Op::kMatmul, {a, b}, {batch, m, n}) == expected)
          << a.layout.shape << a.layout.strides << " by " << b.layout.shape
          << b.layout.strides;
    });
  }
}

TEST_F(MatmulSweep, SumsProducts) {
  for (int trial = 0; trial < 100;) {
    const int64_t terms = 1 + upto(20), m = side(), deepest = side(),
                  n = side();
    if (!is_quick(terms, m, deepest, n)) {
      continue;
    }
    ++trial;
    std::vector<View> inputs;
    Floats expected(m * n);
    for (int64_t term = 0; term < terms; ++term) {
      const int64_t k = upto(deepest);
      inputs.push_back(view({1, m, k}, upto(4) > 1));
      inputs.push_back(view({1, k, n}, upto(4) == 1));
      add_product(inputs.rbegin()[1], inputs.back(), expected);
    }
    on_each_machine([&] {
      EXPECT_TRUE(run(Op::kMatmulSum, inputs, {1, m, n}) == expected)
          << terms << " of " << m << " by " << n << ", in trial " << trial;
    });
  }
}

TEST_F(MatmulSweep, PackingChangesNoBit) {
  for (int trial = 0; trial < 150;) {
    const int64_t m = side(), k = side(), n = side();
    if (!is_quick(1, m, k, n) || m < internal::cpu::kMinPackedRows ||
        m > internal::cpu::kMaxPackedRows ||
        n < internal::cpu::kMinPackedColumns) {
      continue;
    }
    ++trial;
    const View a = view({1, m, k}, false, 1.0F / 3);
    const View b = view({1, k, n}, upto(2) == 1, 1.0F / 3);
    const int64_t unit = internal::cpu::kPackedColumns;
    const Shape shape{1, k, (n + unit - 1) / unit * unit};
    on_each_machine([&] {
      const View packed{internal::row_major(shape),
                        run(Op::kPackMatrix, {b}, shape)};
      EXPECT_TRUE(run(Op::kPackedMatmul, {a, packed}, {1, m, n}) ==
                  run(Op::kMatmul, {a, b}, {1, m, n}))
          << a.layout.shape << " by " << b.layout.shape << b.layout.strides;
    });
  }
}

}  // namespace
}  // namespace tandem::test
