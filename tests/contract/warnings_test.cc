// The warnings of autograd and of the compiler.
#include "tests/contract/both_modes.h"

namespace tandem::test {
namespace {

TANDEM_IN_BOTH_MODES(Warnings);

// The messages that `action` raises, a line each.
std::string warnings_of(const std::function<void()>& action) {
  std::string lines;
  const WarningHandler before = set_warning_handler(
      [&](const Warning& warning) { lines += warning.message + '\n'; });
  action();
  set_warning_handler(before);
  return lines;
}

TEST_P(Warnings, ForBytesThatAreTakenForAMask) {
  const Tensor x = tensor({1, 2, 3}, {3});
  const Tensor bytes = tensor({2, 0, 1}, {3}).to(DType::kUInt8);
  const auto f = wrap([&] { x.index_put_({bytes}, 7); });
  EXPECT_NE(warnings_of(f).find("taken for a mask"), std::string::npos);
  EXPECT_TRUE(holds(x, {7, 2, 7}));
}

TEST_P(Warnings, ForTheGradOfANonLeafThatDoesNotRetainIt) {
  const Tensor x = leaf({1});
  const auto f = wrap([&](bool retains) {
    const Tensor y = x.exp();
    if (retains) {
      y.retain_grad();
    }
    x.grad();
    EXPECT_FALSE(y.grad().defined());
    y.backward();
  });
  EXPECT_EQ(warnings_of([&] { f(true); }), "");
  EXPECT_TRUE(mentions(warnings_of([&] { f(false); }), "exp is not a leaf"));
}

TEST_P(Warnings, ForAVarianceWithNoDegreesOfFreedom) {
  const Tensor x = ones({3, 1});
  EXPECT_EQ(warnings_of(wrap([&] { x.var(0) + x.std(1, {.correction = 0}); })),
            "");
  EXPECT_TRUE(
      mentions(warnings_of(wrap([&] { x.var(1); })), "var: a correction of 1"));
  EXPECT_TRUE(mentions(warnings_of(wrap([&] { x.std(0, {.correction = 3}); })),
                       "std: a correction of 3 leaves no degrees of freedom"));
}

TEST(AFunctionThatKeepsRecompiling, RaisesAWarning) {
  const auto cycling_through = [](int64_t sizes) {
    auto f = compile([](int64_t size) { return ones({1 + size}); });
    return warnings_of([&] {
      for (int64_t call = 0; call < 100; ++call) {
        f(call % sizes);
      }
    });
  };
  EXPECT_EQ(cycling_through(15), "");
  EXPECT_TRUE(mentions(cycling_through(100),
                       "keeps recompiling: 16 of its last 16 calls"));
}

}  // namespace
}  // namespace tandem::test
