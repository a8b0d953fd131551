// Assertions about tensors and errors, for use in EXPECT_TRUE.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "gtest/gtest.h"
#include "tandem.h"

namespace tandem::test {

// The row-major elements are `expected`, within `tolerance` as `difference`
// takes it. A NaN equals a NaN.
testing::AssertionResult holds(const Tensor& tensor,
                               const std::vector<double>& expected,
                               double tolerance = 0);

// `action` throws an Error whose message contains `fragment`.
testing::AssertionResult fails_with(std::string_view fragment,
                                    const std::function<void()>& action);

}  // namespace tandem::test
