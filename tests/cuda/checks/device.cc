#include "tests/cuda/checks/device.h"

#include "tests/ops/values.h"

namespace tandem::test {

testing::AssertionResult agree(const Tensor& actual, const Tensor& expected) {
  if (actual.dtype() != expected.dtype()) {
    return testing::AssertionFailure()
           << actual.dtype() << " should be " << expected.dtype();
  }
  if (!internal::is_floating(actual.dtype()) &&
      actual.to_vector<int64_t>() != expected.to_vector<int64_t>()) {
    return testing::AssertionFailure() << actual << " should be " << expected;
  }
  const std::string problem = difference(to_values(actual), to_values(expected),
                                         tolerance_of(actual.dtype()));
  return problem.empty() ? testing::AssertionSuccess()
                         : testing::AssertionFailure() << problem;
}

}  // namespace tandem::test
