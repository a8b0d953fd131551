#include <cstdlib>
#include <iostream>
#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensor/ops/ops.h"

namespace tandem::internal {
namespace {

// From before the tests' seed is set.
const uint64_t kFirstDraw = take_bits();

TEST(RandomTest, EachProcessWithoutASeedDrawsItsOwnNumbers) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // It runs the program anew.
  EXPECT_EXIT(
      (std::cerr << "drew " << kFirstDraw, std::_Exit(0)),
      testing::ExitedWithCode(0),
      testing::AllOf(
          testing::HasSubstr("drew "),
          testing::Not(testing::HasSubstr(std::to_string(kFirstDraw)))));
}

}  // namespace
}  // namespace tandem::internal
