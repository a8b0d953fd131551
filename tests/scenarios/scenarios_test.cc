#include <string>

#include "gtest/gtest.h"
#include "tests/scenarios/check.h"

namespace tandem::test {
namespace {

using Scenarios = testing::TestWithParam<std::string>;

TEST_P(Scenarios, Eager) {
  check_scenario(GetParam(), Mode::kEager, Device::cpu());
}

TEST_P(Scenarios, Compiled) {
  check_scenario(GetParam(), Mode::kCompiled, Device::cpu());
}

INSTANTIATE_TEST_SUITE_P(Cpu, Scenarios, testing::ValuesIn(scenario_names()),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace tandem::test
