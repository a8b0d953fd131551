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

void expect_as_on_cpu(const std::function<Tensors(Device)>& f, bool compiled) {
  manual_seed(1);
  const Tensors expected = f(Device::cpu());
  manual_seed(1);
  const Tensors actual = compiled ? compile(std::cref(f))(kGpu) : f(kGpu);
  for (size_t i = 0; i < expected.size(); ++i) {
    EXPECT_EQ(actual[i].device(), kGpu);
    EXPECT_TRUE(agree(actual[i], expected[i])) << "result " << i;
  }
}

}  // namespace tandem::test
