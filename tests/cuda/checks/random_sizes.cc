// Seeded cases at sizes that fill a card, against the CPU. Their values are
// whole numbers, so the order of a sum does not matter.
#include "tests/cuda/checks/device.h"

namespace tandem::test {
namespace {

class AtRandom : public OnPoisonedGpu, public testing::WithParamInterface<int> {
 protected:
  AtRandom() { manual_seed(GetParam()); }

  static DType any_float() {
    constexpr DType kFloats[] = {DType::kBFloat16, DType::kFloat16,
                                 DType::kFloat32};
    return kFloats[one_of({0, 1, 2})];
  }
};

TEST_P(AtRandom, Reductions) {
  const Shape shape{one_of({1, 3, 40}), one_of({2, 49, 512, 1031}),
                    one_of({1, 6, 64, 200, 263})};
  const DType dtype = any_float();
  const int64_t dim = one_of({0, 1, 2});
  SCOPED_TRACE(testing::Message() << dtype << " " << shape << " " << dim);
  expect_as_on_cpu(
      [&](Device device) {
        const Tensor x = small_integers(shape, dtype, device);
        const Tensor y = small_integers(shape, dtype, device);
        const Tensor wide = (x * y).to(DType::kFloat32);
        return Tensors{wide.sum({0, 1}), wide.square().sum({0, 1}), x + y,
                       wide.sum({0, 2}), (x - y).amax(dim),         wide.sum()};
      },
      /*compiled=*/true);
}

TEST_P(AtRandom, Products) {
  const int64_t m = one_of({7, 1024, 1029}), k = one_of({768, 1283});
  const int64_t n = one_of({1536, 1537, 2055}), batch = one_of({1, 1, 2});
  const DType dtype = any_float();
  const bool compiled = one_of({0, 1}) == 1;
  SCOPED_TRACE(testing::Message() << dtype << " " << (Shape{batch, m, k, n}));
  cuda::set_settings({.matmul_allow_tf32 = one_of({0, 1}) == 1});
  expect_as_on_cpu(
      [&](Device device) {
        const Tensors x{
            small_integers({batch, m, k}, dtype, device).requires_grad_(),
            small_integers({batch, n, k}, dtype, device).requires_grad_()};
        const Tensor y = matmul(x[0], x[1].transpose(1, 2));
        Tensors all =
            grad({(y * small_integers(y.shape(), dtype, device)).sum()}, x);
        all.push_back(y.detach());
        return all;
      },
      compiled);
}

TEST_P(AtRandom, ConvolutionsAndPools) {
  const int64_t groups = one_of({1, 1, 1, 2, 32});
  const int64_t in = groups == 32 ? 1 : one_of({1, 3, 3, 12, 64});
  const int64_t out = groups == 32 ? 1 : one_of({3, 16, 64, 64});
  const Shape input{8, groups * in, one_of({14, 33}), one_of({14, 40})};
  const int64_t side = one_of({1, 3, 4, 7});
  const Shape weight{groups * out, in, side, side};
  const nn::ConvOptions options{.stride = one_of({1, 2}),
                                .padding = one_of({1, side / 2}),
                                .dilation = one_of({1, 1, 1, 2}),
                                .groups = groups};
  const DType dtype = any_float();
  SCOPED_TRACE(testing::Message() << dtype << " " << input << " " << weight);
  cuda::set_settings({.conv_benchmark = one_of({0, 1}) == 1});
  const auto as_cpu = [&](const Tensor& x) {
    return x.device().is_cpu() ? x.to(DType::kFloat64) : x;
  };
  expect_as_on_cpu([&](Device device) {
    // The CPU computes in float64, where Winograd's rounding does not show.
    const Tensors x{small_integers(input, dtype, device).requires_grad_(),
                    small_integers(weight, dtype, device).requires_grad_()};
    const Tensor y =
        nn::conv2d(as_cpu(x[0]), as_cpu(x[1]), {}, options).to(dtype);
    const Tensor pooled = nn::max_pool2d(x[0], 3, {.stride = 2, .padding = 1});
    Tensors all =
        grad({(y * small_integers(y.shape(), dtype, device)).sum()}, x);
    all.insert(all.end(), {y.detach(), grad({pooled.sum()}, {x[0]})[0]});
    return all;
  });
}

INSTANTIATE_TEST_SUITE_P(Kernels, AtRandom, testing::Range(0, 32));

}  // namespace
}  // namespace tandem::test
