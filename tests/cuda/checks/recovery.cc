// Writes by index, and what a plan leaves behind when it fails on a GPU.
#include "tests/cuda/checks/device.h"

namespace tandem::test {
namespace {

using Recovery = OnPoisonedGpu;

TEST_F(Recovery, TheLastOfManyValuesForARowCounts) {
  const Tensor rows = randint(-300, 300, {5000}), values = randn({5000, 3});
  const auto put = [&](Device device) {
    return zeros({400, 3}, {.device = device}).index_put_({rows}, values);
  };
  EXPECT_TRUE(agree(put(kGpu), put(Device::cpu())));
}

TEST_F(Recovery, ALabelFromTheHostIsCheckedAtOnceAfterAShift) {
  Tensor total = zeros({}, {.device = kGpu});
  auto f = compile([&](const Tensor& labels) {
    total = total + nn::one_hot(labels - 1, 2).sum();
  });
  f(full({3}, 1).to(kGpu));
  EXPECT_THROW(f(full({3}, 0).to(kGpu)), DataError);
  f(full({3}, 2).to(kGpu));
  EXPECT_EQ(total.item<int>(), 6);
}

// The host knows these labels' bounds, so a good one leaves no check to splice.
TEST_F(Recovery, APureBackwardChecksEachCallsLabels) {
  auto f = compile([](const Tensor& x, const Tensor& labels) {
    const auto forward = [&](FunctionContext& context) {
      context.save_for_backward({labels});
      return x.sum();
    };
    const auto backward = [](const FunctionContext& context) -> TensorList {
      return {context.grad() * nn::one_hot(context.saved(0), 2)};
    };
    custom_function("pick", {x}, forward, backward, {.pure = true}).backward();
  });
  const Tensor x = zeros({1, 2}, {.device = kGpu}).requires_grad_();
  for (const int64_t label : {0, 1, 1}) {
    f(x, full({1}, label).to(kGpu));
  }
  EXPECT_EQ(x.grad().to_vector<int64_t>(), (std::vector<int64_t>{1, 2}));
  EXPECT_THROW(f(x, full({1}, 2).to(kGpu)), DataError);
}

// The launches before the failure are being held back for a graph.
TEST_F(Recovery, WorkBeforeAFailureIsQueued) {
  const TensorOptions there{.device = kGpu};
  const Tensor before = zeros({4}, there), after = zeros({4}, there);
  auto f = compile([&](int64_t label) {
    before.add_(ones({4, 4}, there).matmul(ones({4}, there)));
    nn::one_hot(full({1}, label, there), 2);
    after.add_(before.unsqueeze(1).matmul(ones({1, 1}, there)).squeeze(1));
  });
  for (int i = 0; i < 4; ++i) {
    f(0);
  }
  EXPECT_THROW(f(2), Error);
  EXPECT_TRUE(agree(cat({before, after}),
                    tensor({20, 20, 20, 20, 40, 40, 40, 40}, {8})));
  f(1);
  EXPECT_TRUE(agree(after, full({4}, 64.0)));

  // Both are done by the time that the last, which cannot fit, is allocated.
  const int64_t most = gpu().stream.properties().memory / 4 * 7 / 8;
  const internal::Buffer taken(gpu().memory.allocator(), most);
  auto greedy = compile([&] {
    before.add_(1);
    after.add_(before.sum());
    return after.sum().expand({most}).clone();
  });
  EXPECT_THROW(greedy(), Error);
  EXPECT_TRUE(agree(before, full({4}, 25.0)));
}

}  // namespace
}  // namespace tandem::test
