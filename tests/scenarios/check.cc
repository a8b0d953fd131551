#include "tests/scenarios/check.h"

#include <cmath>

#include "gtest/gtest.h"
#include "tests/scenarios/scenario.h"

namespace tandem::test {
namespace {

// A few float32 roundings, since sums may be taken in another order.
constexpr double kTolerance = 2e-6;

// Its numbers come from the generator, and Tandem's is not PyTorch's.
constexpr const char* kRandomScenario = "random_stream";

Stage play(const std::string& name, Mode mode, Device device) {
  Stage stage(mode, device);
  for (const auto& family : {scenarios_of_passes(), scenarios_of_state()}) {
    for (const Scenario& scenario : family) {
      if (scenario.name == name) {
        scenario.run(stage);
      }
    }
  }
  return stage;
}

void expect_same(const Value& actual, const Value& expected) {
  const auto* got = std::get_if<Numbers>(&actual);
  const auto* wanted = std::get_if<Numbers>(&expected);
  if (got == nullptr || wanted == nullptr || got->size() != wanted->size()) {
    EXPECT_EQ(actual, expected);
    return;
  }
  for (size_t i = 0; i < got->size(); ++i) {
    EXPECT_NEAR((*got)[i], (*wanted)[i],
                kTolerance * (1 + std::abs((*wanted)[i])))
        << "at element " << i;
  }
}

}  // namespace

std::vector<std::string> scenario_names() {
  std::vector<std::string> names{kRandomScenario};
  for (const auto& [name, report] : pytorch_reports()) {
    names.push_back(name);
  }
  return names;
}

void check_scenario(const std::string& name, Mode mode, Device device) {
  const Report expected = name == kRandomScenario
                              ? play(name, Mode::kEager, device).report
                              : pytorch_reports().at(name);
  const Stage stage = play(name, mode, device);
  ASSERT_FALSE(stage.report.empty()) << "no scenario is called " << name;
  EXPECT_EQ(stage.report.size(), expected.size());
  for (const auto& [key, value] : expected) {
    SCOPED_TRACE(key);
    ASSERT_TRUE(stage.report.contains(key));
    expect_same(stage.report.at(key), value);
  }
  if (mode == Mode::kCompiled) {
    EXPECT_GT(stage.wrap.stats().recorded_ops, 0);
    EXPECT_EQ(stage.wrap.stats().graph_breaks, 0);
  }
}

}  // namespace tandem::test
