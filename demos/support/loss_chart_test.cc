#include "demos/support/loss_chart.h"

#include <cmath>

#include "gmock/gmock.h"

namespace tandem::demos {
namespace {

using testing::HasSubstr;

TEST(LossChartTest, PutsValuesOnRoundAxes) {
  const std::string svg = loss_chart({{"a<b", {0, 10, NAN, 5}}});
  EXPECT_THAT(svg, HasSubstr("points='225.0,350.0 380.0,40.0 690.0,195.0 '"));
  EXPECT_THAT(svg, HasSubstr("y='44.0' text-anchor='end'>10<"));
  EXPECT_THAT(svg, HasSubstr(">a&lt;b<"));
}

TEST(LossChartTest, StaysSmallAndFinite) {
  const std::string svg = loss_chart(
      {{"flat", std::vector<double>(100'000)}, {"lost", {INFINITY}}});
  EXPECT_LT(svg.size(), 10'000);
  EXPECT_THAT(svg,
              testing::Not(testing::AnyOf(HasSubstr("nan"), HasSubstr("inf"))));
}

}  // namespace
}  // namespace tandem::demos
