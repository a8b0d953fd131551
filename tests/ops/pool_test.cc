// Max pooling and its gradient against the naive reference, on random shapes.
#include <algorithm>
#include <random>

#include "gtest/gtest.h"
#include "tests/ops/reference.h"

namespace tandem::test {
namespace {

TEST(MaxPool, AgreesWithTheReferenceOnRandomShapes) {
  std::mt19937 rng(0);
  const auto upto = [&](int64_t most) {
    return 1 + static_cast<int64_t>(rng() % most);
  };
  for (int trial = 0; trial < 40; ++trial) {
    // In every other trial the windows tile the image, or all but an edge.
    const bool tiled = trial % 2 == 0;
    const Size2d kernel{upto(3), upto(3)};
    const Size2d stride = tiled ? kernel : Size2d(upto(3), upto(3));
    const Size2d padding = tiled ? 0 : Size2d(kernel.height / 2, 0);
    const Shape shape{upto(3), upto(40),
                      kernel.height * upto(3) + trial % 8 / 6,
                      kernel.width * upto(3)};
    SCOPED_TRACE(testing::Message()
                 << shape << ", kernel " << kernel << ", stride " << stride);
    const Values input = spread(shape, -1, 1, rng);
    const Values pooled = reference::max_pool(input, kernel, stride, padding);
    const Values upstream = spread(pooled.shape, 1, 2, rng);
    // The values are distinct, so each result names its source.
    Values gradient{shape, std::vector<double>(input.data.size())};
    for (size_t i = 0; i < pooled.data.size(); ++i) {
      gradient.data.at(std::ranges::find(input.data, pooled.data[i]) -
                       input.data.begin()) += upstream.data[i];
    }

    const Tensor x =
        to_tensor(input, DType::kFloat32, Device::cpu()).requires_grad_();
    const Tensor y = nn::max_pool2d(x, kernel, {stride, padding});
    y.backward(
        {.gradient = to_tensor(upstream, DType::kFloat32, Device::cpu())});
    EXPECT_EQ(difference(to_values(y), pooled, 0), "");
    EXPECT_EQ(difference(to_values(x.grad()), gradient,
                         tolerance_of(DType::kFloat32)),
              "");
  }
}

}  // namespace
}  // namespace tandem::test
