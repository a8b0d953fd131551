#include "tests/ops/expect.h"

#include <string>

#include "tests/ops/values.h"

namespace tandem::test {

testing::AssertionResult holds(const Tensor& tensor,
                               const std::vector<double>& expected,
                               double tolerance) {
  if (!tensor.defined()) {
    return testing::AssertionFailure() << "the tensor is undefined";
  }
  const std::string problem =
      difference({{tensor.numel()}, tensor.to_vector<double>()},
                 {{std::ssize(expected)}, expected}, tolerance);
  return testing::AssertionResult(problem.empty()) << problem;
}

testing::AssertionResult fails_with(std::string_view fragment,
                                    const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    const std::string_view message = error.what();
    return testing::AssertionResult(message.find(fragment) !=
                                    std::string_view::npos)
           << "the message is: " << message;
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace tandem::test
