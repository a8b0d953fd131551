// Convolutions and both of their gradients against the naive reference, on
// random shapes of the kinds that the CPU back end treats differently.
#include <random>

#include "gtest/gtest.h"
#include "tests/ops/reference.h"

namespace tandem::test {
namespace {

struct Problem {
  Shape input, weight;
  nn::ConvOptions options;
};

void check(const Problem& p, std::mt19937& rng) {
  const nn::ConvOptions& o = p.options;
  SCOPED_TRACE(testing::Message()
               << "input " << p.input << ", weight " << p.weight << ", stride "
               << o.stride << ", padding " << o.padding << ", dilation "
               << o.dilation << ", groups " << o.groups);
  const Values input = spread(p.input, -1, 1, rng);
  const Values weight = spread(p.weight, -1, 1, rng);
  const Values output = reference::conv(input, weight, o);
  const Values upstream = spread(output.shape, -1, 1, rng);
  const Values input_grad =
      reference::conv_input_grad(upstream, weight, p.input, o);
  const Values weight_grad =
      reference::conv_weight_grad(upstream, input, p.weight, o);
  for (DType dtype : {DType::kFloat32, DType::kFloat64}) {
    const Tensor x = to_tensor(input, dtype, Device::cpu()).requires_grad_();
    const Tensor w = to_tensor(weight, dtype, Device::cpu()).requires_grad_();
    const Tensor y = nn::conv2d(x, w, {}, o);
    y.backward({.gradient = to_tensor(upstream, dtype, Device::cpu())});
    const double tolerance = tolerance_of(dtype);
    EXPECT_EQ(difference(to_values(y), output, tolerance), "") << dtype;
    EXPECT_EQ(difference(to_values(x.grad()), input_grad, tolerance), "")
        << dtype;
    EXPECT_EQ(difference(to_values(w.grad()), weight_grad, tolerance), "")
        << dtype;
  }
}

class RandomConv : public testing::TestWithParam<unsigned> {
 protected:
  int64_t between(int64_t low, int64_t high) {
    return std::uniform_int_distribution<int64_t>(low, high)(rng_);
  }
  Size2d pair(int64_t low, int64_t high) {
    return {between(low, high), between(low, high)};
  }

  // The padding may exceed the kernel, and the stride may skip pixels.
  Problem sliding(int64_t channels_per_group, int64_t groups) {
    const Size2d kernel = pair(1, 4);
    Problem p{{between(1, 3), channels_per_group * groups},
              {between(1, 18) * groups, channels_per_group, kernel.height,
               kernel.width},
              {.stride = pair(1, 3),
               .padding = pair(0, 3),
               .dilation = pair(1, 2),
               .groups = groups}};
    for (size_t axis : {0, 1}) {
      const int64_t least = (kernel[axis] - 1) * p.options.dilation[axis] + 1 -
                            2 * p.options.padding[axis];
      p.input.push_back(std::max<int64_t>(least, 1) + between(0, 7));
    }
    return p;
  }

  std::mt19937 rng_{GetParam()};
};

TEST_P(RandomConv, Thin) { check(sliding(between(1, 4), 1), rng_); }

TEST_P(RandomConv, Wide) { check(sliding(between(5, 20), 1), rng_); }

TEST_P(RandomConv, Grouped) {
  const int64_t groups = between(2, 4);
  check(sliding(between(1, 9), groups), rng_);
}

TEST_P(RandomConv, OneWindow) {
  const Shape image{between(1, 20), between(1, 7), between(1, 7)};
  check({{between(1, 9), image[0], image[1], image[2]},
         {between(1, 20), image[0], image[1], image[2]},
         {.stride = pair(1, 3)}},
        rng_);
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomConv, testing::Range(0U, 30U));

// Layers of the demos, with batches that several threads share unevenly.
TEST(Conv, LargeLayers) {
  const Problem problems[] = {
      {{13, 1, 28, 28}, {64, 1, 4, 4}, {.stride = 2, .padding = 1}},
      {{3, 3, 64, 64}, {8, 3, 3, 3}, {.padding = 1}},
      {{3, 64, 14, 14}, {128, 64, 4, 4}, {.stride = 2, .padding = 1}},
      {{9, 32, 8, 8}, {72, 32, 4, 4}, {.stride = 2, .padding = 1}},
      {{5, 128, 7, 7}, {100, 128, 7, 7}},
  };
  for (const Problem& problem : problems) {
    std::mt19937 rng(problem.input[0]);
    check(problem, rng);
  }
}

}  // namespace
}  // namespace tandem::test
