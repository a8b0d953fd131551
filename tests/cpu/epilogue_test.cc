// Matmuls and convolutions that share a launch with the kernels after them give
// the bits that eager mode does, on every instruction set that this machine
// has.
#include <array>
#include <random>

#include "gtest/gtest.h"
#include "hwy/targets.h"
#include "tandem.h"
#include "tensor/cpu/instructions.h"
#include "tests/cpu/guarded_memory.h"
#include "tests/cpu/teams.h"

namespace tandem::test {
namespace {

class Epilogues : public testing::Test {
 protected:
  Epilogues() { manual_seed(0); }
  ~Epilogues() override { hwy::SetSupportedTargetsForTest(0); }

  int64_t between(int64_t least, int64_t most) {
    return least + static_cast<int64_t>(rng_() % (most - least + 1));
  }

  // One for each shape, since eager mode keeps the kernels that it prepares.
  static int64_t use_target(int number) {
    constexpr int64_t kTargets[] = {HWY_AVX3, HWY_AVX2, HWY_SSE2};
    hwy::SetSupportedTargetsForTest(0);
    const int64_t wanted = kTargets[number % 3];
    const int64_t target =
        (hwy::SupportedTargets() & wanted) != 0 ? wanted : HWY_SSE2;
    hwy::SetSupportedTargetsForTest(target);
    return target;
  }

  // `routine` gives at least 2^16 values, with its channels in dimension 1.
  void check(const std::function<Tensor()>& routine) {
    const int64_t target = use_target(checks_++);
    const Tensor like = routine();
    const Tensor other = randn_like(like);
    const Tensor bias =
        like.dim() == 2 ? randn({like.size(1)}) : randn({like.size(1), 1, 1});
    const Dims others = like.dim() == 2 ? Dims{0} : Dims{0, 2, 3};
    const std::function<Tensors(const Tensor&)> epilogues[] = {
        [&](const Tensor& y) { return Tensors{(y + bias).tanh()}; },
        [&](const Tensor& y) { return Tensors{y, other + y}; },
        [&](const Tensor& y) {
          return Tensors{y, y.sum(others), y.square().sum(others)};
        },
        [&](const Tensor& y) {
          return Tensors{y - y.amax(1, true), y.amax()};
        }};
    for (size_t which = 0; which < std::size(epilogues); ++which) {
      const auto step = [&] { return epilogues[which](routine()); };
      auto compiled = compile(step);
      Tensors expected, actual;
      run_with({static_cast<int>(between(1, 3))}, [&] {
        expected = step();
        const GuardedWorkspaces guards(
            between(0, 3) == 0 ? GuardedMemory::kStart : GuardedMemory::kEnd);
        actual = compiled();
      });
      SCOPED_TRACE(testing::Message() << like.shape() << ", epilogue " << which
                                      << " on " << hwy::TargetName(target));
      // A half type's maximum over all rows is rounded by a launch of its own.
      const bool rounds_last = is_half(like) && which == 3;
      EXPECT_EQ(compiled.stats().kernel_launches, rounds_last ? 2 : 1)
          << compiled.explain();
      for (size_t i = 0; i < expected.size(); ++i) {
        EXPECT_EQ((actual[i] != expected[i]).sum().item<int64_t>(), 0);
      }
    }
  }

  void check_both_directions(int64_t in, int64_t out, int64_t kernel,
                             int64_t stride, int64_t groups) {
    const int64_t padding = between(0, kernel / 2);
    const Tensor weight =
        randn({out, kernel, kernel, in / groups}).permute({0, 3, 1, 2});
    const auto images = [&](int64_t channels) {
      return randn({between(2, 3), between(50, 60) * stride,
                    between(50, 60) * stride, channels})
          .permute({0, 3, 1, 2});
    };
    check([&, x = images(in)] {
      return nn::conv2d(
          x, weight, {},
          {.stride = stride, .padding = padding, .groups = groups});
    });
    check([&, x = images(out)] {
      return nn::conv_transpose2d(
          x, weight, {},
          {.stride = stride, .padding = padding, .groups = groups});
    });
  }

 private:
  std::mt19937 rng_{0};
  int checks_ = 0;
};

TEST_F(Epilogues, OfMatmuls) {
  for (int trial = 0; trial < 20; ++trial) {
    const int64_t n = between(16, trial % 2 == 0 ? 70 : 400);
    const int64_t m = (1 << 16) / n + between(1, 100);
    const int64_t k = between(1, std::min(m, (1 << 16) / n) / 2);
    const Tensor a = randn({m, k + 3}).narrow(1, 2, k);
    const Tensor b =
        trial % 3 == 0 ? randn({k, n}) : randn({n, k}).transpose(0, 1);
    check([&] { return matmul(a, b); });
  }
}

TEST_F(Epilogues, OfBFloat16Products) {
  if (!internal::cpu::has_bfloat16_instructions() || internal::cpu::has_amx()) {
    GTEST_SKIP() << "only the products on AVX-512 BF16 have epilogues";
  }
  const AutocastGuard autocast(DType::kBFloat16);
  for (int trial = 0; trial < 6; ++trial) {
    const int64_t n = between(16, trial % 2 == 0 ? 70 : 400);
    const int64_t m = (1 << 16) / n + between(1, 100);
    const int64_t k = between(1, std::min(m, (1 << 16) / n) / 2);
    const Tensor a = randn({m, k + 3}).to(DType::kBFloat16).narrow(1, 2, k);
    const Tensor weight = randn({n, k});  // The product rounds it.
    check([&] { return nn::linear(a, weight); });
  }
}

TEST_F(Epilogues, OfPointwiseConvolutions) {
  for (int trial = 0; trial < 4; ++trial) {
    const int64_t in = between(16, 50);
    check_both_directions(in, between(16, 50), 1, 1, 1);
  }
}

TEST_F(Epilogues, OfDepthwiseConvolutions) {
  for (int trial = 0; trial < 6; ++trial) {
    const int64_t channels = between(17, 40);
    check_both_directions(channels, channels, between(1, 5), 1 + trial % 2,
                          channels);
  }
}

// A weight's gradient by images, alone and after a kernel, against float64.
TEST_F(Epilogues, WeightGradientsSumTheirImages) {
  for (int trial = 0; trial < 9; ++trial) {
    use_target(trial / 3);
    const int64_t out = between(30, 50),
                  kernel = trial % 3 == 0 ? 1 : between(2, 3);
    const int64_t in =
        std::array{between(5, 40), between(1, 4), out}[trial % 3];
    const nn::ConvOptions options{.padding = kernel / 2,
                                  .groups = in == out && kernel > 1 ? in : 1};
    const Tensor x =
        randn({between(16, 19), between(34, 38), 36, in}).permute({0, 3, 1, 2});
    const Tensor weight =
        randn({out, kernel, kernel, in / options.groups}).permute({0, 3, 1, 2});
    const Tensor g = randn_like(nn::conv2d(x, weight, {}, options));
    const auto gradient = [&](DType dtype) {
      const Tensor w = weight.to(dtype).detach().requires_grad_();
      return grad({nn::conv2d(x.to(dtype), w, {}, options)}, {w},
                  {.grad_outputs = {g.to(dtype).tanh()}})[0];
    };
    const Tensor exact = gradient(DType::kFloat64);
    auto compiled = compile(gradient);
    run_with({1 + trial % 3}, [&] {
      const GuardedWorkspaces guards(trial % 2 == 0 ? GuardedMemory::kStart
                                                    : GuardedMemory::kEnd);
      const Tensor eager = gradient(DType::kFloat32);
      EXPECT_LT((eager - exact).abs().amax().item<double>(),
                2e-6 * exact.abs().amax().item<double>());
      EXPECT_EQ((compiled(DType::kFloat32) != eager).sum().item<int64_t>(), 0);
    });
    EXPECT_NE(compiled.explain().find("    conv_weight_grad"),
              std::string::npos)
        << compiled.explain();
  }
}

}  // namespace
}  // namespace tandem::test
