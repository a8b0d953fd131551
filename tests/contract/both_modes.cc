#include "tests/contract/both_modes.h"

#include <algorithm>
#include <cmath>

namespace tandem::test {

using testing::AssertionFailure;
using testing::AssertionResult;
using testing::AssertionSuccess;

void BothModes::TearDown() {
  if (wrap.compiles()) {
    EXPECT_GT(wrap.stats().recorded_ops, 0);
    EXPECT_EQ(wrap.stats().graph_breaks, expected_breaks);
  }
}

Tensor constant(const std::vector<double>& values) {
  return tensor(values, {std::ssize(values)}, {DType::kFloat32});
}

Tensor leaf(const std::vector<double>& values) {
  return constant(values).requires_grad_();
}

AssertionResult holds(T tensor, const std::vector<double>& expected) {
  if (!tensor.defined()) {
    return AssertionFailure() << "the tensor is undefined";
  }
  const std::vector<double> actual = tensor.to_vector<double>();
  const auto close = [](double a, double b) {
    return std::abs(a - b) <= 2e-6 * (1 + std::abs(b));
  };
  if (std::ranges::equal(actual, expected, close)) {
    return AssertionSuccess();
  }
  return AssertionFailure() << "it holds " << testing::PrintToString(actual)
                            << ", not " << testing::PrintToString(expected);
}

AssertionResult same(T tensor, T expected) {
  if (tensor.defined() && tensor.shape() != expected.shape()) {
    return AssertionFailure()
           << "its shape is " << tensor.shape() << ", not " << expected.shape();
  }
  return holds(tensor, expected.to_vector<double>());
}

AssertionResult mentions(const std::string& text, std::string_view phrase) {
  if (text.find(phrase) != std::string::npos) {
    return AssertionSuccess();
  }
  return AssertionFailure() << "\"" << phrase << "\" is not in: " << text;
}

AssertionResult raises(const std::function<void()>& action,
                       std::initializer_list<std::string_view> phrases) {
  try {
    action();
  } catch (const Error& error) {
    for (const std::string_view phrase : phrases) {
      if (AssertionResult found = mentions(error.what(), phrase); !found) {
        return found;
      }
    }
    return AssertionSuccess();
  }
  return AssertionFailure() << "nothing was thrown";
}

}  // namespace tandem::test
