// What the contract's tests share: a fixture that runs a test eagerly and
// compiled against the same expectations, and assertions about tensors.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "gtest/gtest.h"
#include "tandem.h"
#include "tests/scenarios/wrapper.h"

namespace tandem::test {

using T = const Tensor&;

// A compiled run also fails if it recorded nothing, or broke its graph other
// than as announced: retreating to eager execution would pass every test.
class BothModes : public testing::TestWithParam<Mode> {
 protected:
  void TearDown() override;

  Wrapper wrap{GetParam()};
  int64_t expected_breaks = 0;
};

#define TANDEM_IN_BOTH_MODES(suite)                                        \
  using suite = BothModes; /* NOLINT(bugprone-macro-parentheses) */        \
  INSTANTIATE_TEST_SUITE_P(, suite,                                        \
                           testing::Values(Mode::kEager, Mode::kCompiled), \
                           testing::PrintToStringParamName())

// One-dimensional and float32.
Tensor constant(const std::vector<double>& values);
Tensor leaf(const std::vector<double>& values);

// Whether the elements, in row-major order, are these up to float32 rounding.
testing::AssertionResult holds(T tensor, const std::vector<double>& expected);
testing::AssertionResult same(T tensor, T expected);

testing::AssertionResult mentions(const std::string& text,
                                  std::string_view phrase);

// Whether `action` throws an Error whose message has all the phrases.
testing::AssertionResult raises(
    const std::function<void()>& action,
    std::initializer_list<std::string_view> phrases);

inline int64_t live_bytes() { return memory_stats().live_bytes; }

}  // namespace tandem::test
