// DetectAnomalyGuard.
#include <cmath>

#include "tests/contract/both_modes.h"

namespace tandem::test {
namespace {

// Every op is a graph break here, so the fixture's count does not apply.
class Anomalies : public testing::TestWithParam<Mode> {
 protected:
  Wrapper wrap{GetParam()};
};
INSTANTIATE_TEST_SUITE_P(, Anomalies,
                         testing::Values(Mode::kEager, Mode::kCompiled),
                         testing::PrintToStringParamName());

TEST_P(Anomalies, TheFirstOpToMakeANanIsNamed) {
  const auto f = wrap([](T x) { return (x - 2).log().sqrt().sum(); });
  const DetectAnomalyGuard guard;
  EXPECT_TRUE(
      raises([&] { f(constant({1, 2.5})); }, {"log made a NaN", "[2]"}));
  EXPECT_TRUE(raises([&] { f(constant({3, 2.5})); }, {"sqrt made a NaN"}));
  EXPECT_TRUE(holds(f(constant({3, 3})), {0}));
}

TEST_P(Anomalies, InABackwardPassSoIsTheOpBeingDifferentiated) {
  const Tensor norm =
      wrap([](T x) { return x.square().sum().sqrt(); })(leaf({0, 0}));
  const DetectAnomalyGuard guard;
  EXPECT_TRUE(raises([&] { norm.backward(); },
                     {"made a NaN", "in the backward pass of mul"}));
}

TEST_P(Anomalies, TheGuardMayStartInsideARegionAndEndsWithItsScope) {
  const auto f = wrap([](T x, bool detect) {
    const Tensor shifted = x - 2;
    if (detect) {
      const DetectAnomalyGuard guard;
      return shifted.sqrt();
    }
    return shifted.sqrt();
  });
  EXPECT_TRUE(raises([&] { f(constant({1}), true); }, {"sqrt made a NaN"}));
  EXPECT_TRUE(std::isnan(f(constant({1}), false).item<double>()));
}

TEST_P(Anomalies, ANanThatIsOnlyPassedOnOrMaskedInARuleIsNone) {
  const Tensor base = leaf({0, 0});
  const Tensor exponent = leaf({0, 2});
  const DetectAnomalyGuard guard;
  EXPECT_TRUE(std::isnan(
      wrap([](T x) { return x.exp(); })(constant({NAN})).item<double>()));
  wrap([&] { base.pow(exponent).sum().backward(); })();
  EXPECT_TRUE(holds(exponent.grad(), {0, 0}));
}

}  // namespace
}  // namespace tandem::test
