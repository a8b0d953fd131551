#include "demos/support/metrics.h"

#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <locale>

#include "nn/io/test_files.h"

namespace tandem::demos {
namespace {

std::string saved(const Metrics& metrics) {
  const std::string path = test::new_folder() + "/metrics.csv";
  metrics.save(path);
  return test::read_file(path);
}

TEST(MetricsTest, WritesWholeNumbersAsIntegers) {
  Metrics metrics({"step", "loss"});
  const int64_t step = 123456789;
  metrics.add({step, 0.1F});
  metrics.add({2.0, -1.0 / 3});
  metrics.add({1e300, 2.5e-7});
  metrics.add({INFINITY, NAN});
  EXPECT_EQ(saved(metrics),
            "step,loss\n123456789,0.1\n2,-0.333333\n1e+300,2.5e-07\ninf,nan\n");
}

TEST(MetricsTest, IgnoresTheLocale) {
  struct DecimalComma : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
  };
  const std::locale usual =
      std::locale::global({std::locale(), new DecimalComma});
  Metrics metrics({"loss"});
  metrics.add({1.5});
  EXPECT_EQ(saved(metrics), "loss\n1.5\n");
  std::locale::global(usual);
}

TEST(MetricsTest, QuotesNamesThatNeedIt) {
  EXPECT_EQ(saved(Metrics({"a,b", "\"c\""})), "\"a,b\",\"\"\"c\"\"\"\n");
}

TEST(MetricsTest, RefusesARowOfTheWrongLength) {
  Metrics metrics({"step", "loss"});
  EXPECT_THAT([&] { metrics.add({1, 2, 3}); },
              test::throws_with("3 values", "2 columns"));
  EXPECT_EQ(saved(metrics), "step,loss\n");
}

}  // namespace
}  // namespace tandem::demos
