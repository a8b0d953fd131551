#include "tensor/warnings.h"

#include <vector>

#include "gtest/gtest.h"
#include "tensor/error.h"

namespace tandem {
namespace {

using internal::warn;

TEST(Warnings, TheDefaultPrintsEachCauseOnce) {
  testing::internal::CaptureStderr();
  warn("a", "first %s");
  warn("a", "second");
  warn("b", "third");
  EXPECT_EQ(testing::internal::GetCapturedStderr(),
            "Tandem warning: first %s\nTandem warning: third\n");
}

TEST(Warnings, AHandlerGetsRepeatsAndCanBeRestored) {
  std::vector<std::string> seen;
  const WarningHandler before = set_warning_handler(
      [&](const Warning& warning) { seen.push_back(warning.message); });
  warn("c", "one");
  warn("c", "two");
  const WarningHandler collector = set_warning_handler(
      [](const Warning& warning) { throw Error(warning.message); });
  EXPECT_THROW(warn("c", "three"), Error);
  set_warning_handler(collector);
  warn("c", "four");
  set_warning_handler(before);
  EXPECT_EQ(seen, std::vector<std::string>({"one", "two", "four"}));
}

}  // namespace
}  // namespace tandem
