// The forms that kernels take only at some size: ragged packs, long sums, scans
// over many blocks, padded products, and cross-entropy's own kernels.
#include <cmath>

#include "tests/cuda/checks/device.h"

namespace tandem::test {
namespace {

using Kernels = OnPoisonedGpu;

constexpr DType kStoredTypes[] = {DType::kBFloat16, DType::kFloat32,
                                  DType::kFloat64};

// Rows start at every phase, and the operands' phases differ.
TEST_F(Kernels, RaggedRowsNeitherLoseNorGainAnElement) {
  for (const DType dtype : {DType::kUInt8, DType::kFloat16, DType::kFloat32}) {
    SCOPED_TRACE(dtype);
    expect_as_on_cpu(
        [&](Device device) {
          const Tensor x = small_integers({19, 263}, dtype, device).abs();
          const Tensor y = small_integers({19, 270}, dtype, device);
          const Tensor row = small_integers({263}, dtype, device);
          const Tensor part = y.narrow(1, 3, 263);
          const Tensor target = zeros({19, 267}, {dtype, device});
          target.narrow(1, 1, 263).copy_(x * row + part);
          return Tensors{target,
                         (x + 1).sum(1),
                         (x + 1).sum(0),
                         part.sum(),
                         (-1 - x).amax(1),
                         part.amax(0),
                         x.flatten().narrow(0, 1, 4096) * 2};
        },
        /*compiled=*/true);
  }
}

TEST_F(Kernels, RaggedColumnsAreSummedOverSeveralBlocks) {
  for (const bool in_one_launch : {true, false}) {
    cuda::set_settings({.single_launch_sums = in_one_launch});
    expect_as_on_cpu([](Device device) {
      const Tensor x = small_integers({300, 67}, DType::kFloat32, device);
      return Tensors{x.sum(0), x.amax(0)};
    });
  }
}

// A plain float32 total of these terms is off by 1e-5 or more.
TEST_F(Kernels, ALongSumIsAsExactAsItsResultCanBe) {
  constexpr int64_t kTerms = 1 << 19;
  const Tensor tenths = full({1}, 0.1F, {.device = kGpu});
  const double exact = double{0.1F} * kTerms;
  EXPECT_NEAR(tenths.expand({kTerms}).sum().item<double>(), exact,
              exact * 1.2e-7);
  for (const double sum : full({2}, 0.1F, {.device = kGpu})
                              .expand({kTerms, 2})
                              .sum(0)
                              .to_vector<double>()) {
    EXPECT_NEAR(sum, exact, exact * 1.2e-7);
  }
  const Tensor huge = full({5000}, 1e35, {.device = kGpu});
  EXPECT_EQ(huge.sum().item<float>(), INFINITY);
  huge[7].fill_(-INFINITY);
  EXPECT_EQ((huge * 1e-30).sum().item<float>(), -INFINITY);
}

// The mean square less the squared mean would keep no digit of these variances.
TEST_F(Kernels, BatchNormsVarianceSurvivesAnOffsetAndAnOutlier) {
  const Tensor x = randn({64, 4, 6, 6}) + 3000;
  x[0][1][0][0].fill_(-5000);
  x[0][2].add_(100);
  const Tensor mean = zeros({4}, {.device = kGpu}), variance = mean.clone();
  nn::batch_norm(x.to(kGpu), mean, variance, {.training = true, .momentum = 1});
  const Tensor exact = x.to(DType::kFloat64).var({0, 2, 3});
  EXPECT_LT(
      (variance.to(Device::cpu()) / exact - 1).abs().amax().item<double>(),
      1e-5);
}

// One line over several segments, lines side by side, and short lines. The
// gradient scans them in reverse.
TEST_F(Kernels, ScansAreTheCpusInEveryLayoutOfThreads) {
  for (const Shape& shape : {Shape{1, 9001, 1}, Shape{2, 1100, 3},
                             Shape{1, 300, 21}, Shape{700, 3, 1}}) {
    SCOPED_TRACE(shape);
    expect_as_on_cpu([&](Device device) {
      const Tensor x = small_integers(shape, DType::kFloat32, device);
      const Tensor factors = (1 + x / 1024).requires_grad_();
      const Tensor products = factors.cumprod(1);
      return Tensors{x.cumsum(1), x.to(DType::kInt32).cumsum(1),
                     products.detach(), grad({products.mean()}, {factors})[0]};
    });
  }
}

TEST_F(Kernels, AProductStaysZeroOrNanAsInASequentialScan) {
  expect_as_on_cpu([](Device device) {
    const Tensor x = full({4, 3000}, 1e10, {.device = device});
    x.narrow(0, 0, 3).select(1, 1).fill_(0);  // Later factors overflow.
    x[1][1500].fill_(INFINITY);
    x[2][1500].fill_(NAN);
    x[3][2].fill_(INFINITY);
    const Tensor late_zero =
        tensor({1e-30, 1, 1, 1, 1e20, 1e20, 0, 1, 1}, {9}, {.device = device});
    return Tensors{x.cumprod(1), late_zero.cumprod(0)};
  });
}

// The composite runs on the CPU.
TEST_F(Kernels, CrossEntropyOfAnyWidthAndType) {
  for (const DType dtype : kStoredTypes) {
    for (const int64_t classes : {1, 10, 131, 2501}) {
      SCOPED_TRACE(testing::Message() << dtype << " " << classes);
      expect_as_on_cpu([&](Device device) {
        const Tensor x =
            (randn({9, classes}) * 4 + 50).to(device, dtype).requires_grad_();
        const Tensor labels = randint(classes, {9}, {.device = device});
        labels[4].fill_(-100);
        const Tensor weight = rand({classes}, {dtype, device});
        Tensors all;
        for (const auto& options : std::vector<nn::CrossEntropyOptions>{
                 {.weight = weight, .reduction = nn::Reduction::kNone},
                 {.reduction = nn::Reduction::kSum, .label_smoothing = 0.2}}) {
          const Tensor loss = nn::cross_entropy(x, labels, options);
          all.insert(all.end(), {loss.detach(), grad({loss.sum()}, {x})[0]});
        }
        return all;
      });
    }
  }
}

TEST_F(Kernels, CrossEntropyOfLogitsThatAreNotFinite) {
  expect_as_on_cpu([](Device device) {
    const Tensor x = randn({6, 300}, {.device = device});
    x[0].narrow(0, 0, 290).fill_(-INFINITY);
    x[1].fill_(-INFINITY);
    x[2][295].fill_(-INFINITY);
    x[3][7].fill_(INFINITY);
    x[4][7].fill_(NAN);
    x[5].mul_(1e30);
    x.requires_grad_();
    const Tensor losses =
        nn::cross_entropy(x, full({6}, 295, {.device = device}),
                          {.reduction = nn::Reduction::kNone});
    return Tensors{losses.detach(), grad({losses.sum()}, {x})[0]};
  });
}

// PyTorch saves the log-probabilities, and not the logits.
TEST_F(Kernels, LogitsMayChangeBeforeTheBackwardPass) {
  const auto step = [](Device device) {
    const Tensor x = randn({5, 7}, {.device = device, .requires_grad = true});
    const Tensor logits = x * 2;
    const Tensor loss = nn::cross_entropy(logits, arange(5));
    logits.detach().zero_();
    return grad({loss}, {x});
  };
  expect_as_on_cpu(step);
  expect_as_on_cpu(step, /*compiled=*/true);
}

// Eagerly the products work on padded copies, and compiled on padded values.
TEST_F(Kernels, AHeadOfAnOddSizeIsPadded) {
  const auto step = [](Device device) {
    const TensorOptions options{.device = device, .requires_grad = true};
    const Tensor x = randn({520, 745}, options);
    const Tensor weight = randn({701, 745}, options);
    const Tensor bias = randn({701}, options);
    const Tensor loss =
        nn::cross_entropy(nn::linear(x / 32, weight, bias), arange(520),
                          {.reduction = nn::Reduction::kSum});
    Tensors all = grad({loss}, {x, weight, bias});
    all.push_back(loss.detach());
    return all;
  };
  expect_as_on_cpu(step);
  expect_as_on_cpu(step, /*compiled=*/true);
}

// Each side of a product ends beyond a multiple of 8, in each layout.
TEST_F(Kernels, TheEndsOfALargeProductAreMultipliedOnTheirOwn) {
  expect_as_on_cpu([](Device device) {
    const Tensor a = small_integers({1029, 1027}, DType::kBFloat16, device);
    const Tensor b = small_integers({1027, 1030}, DType::kBFloat16, device);
    return Tensors{matmul(a, b),
                   matmul(a.t().contiguous().t(), b.t().contiguous().t())};
  });
}

// Filters of 48 elements are their own matrix, and the others are padded.
TEST_F(Kernels, ConvolutionsOfFewChannelsAreTheCpus) {
  struct Layer {
    Shape input, weight;
    nn::ConvOptions options;
  };
  for (const DType dtype : {DType::kBFloat16, DType::kFloat32}) {
    for (const Layer& layer :
         {Layer{{2, 3, 8, 10}, {24, 3, 4, 4}, {.stride = 2, .padding = 1}},
          Layer{{3, 1, 9, 7}, {16, 1, 5, 3}, {.padding = {2, 0}}},
          Layer{{2, 5, 9, 11}, {8, 5, 1, 2}, {.stride = {2, 3}, .padding = 2}},
          Layer{{1, 2, 3, 3}, {16, 2, 3, 3}, {.stride = 2, .padding = 1}}}) {
      SCOPED_TRACE(testing::Message() << dtype << " " << layer.weight);
      expect_as_on_cpu([&](Device device) {
        const Tensors x{
            small_integers(layer.input, dtype, device).requires_grad_(),
            small_integers(layer.weight, dtype, device).requires_grad_()};
        const Tensor y = nn::conv2d(x[0], x[1], {}, layer.options);
        Tensors all =
            grad({(y * small_integers(y.shape(), dtype, device)).sum()}, x);
        all.push_back(y.detach());
        return all;
      });
    }
  }
}

// The second temporary of the longest rows no longer fits in shared memory.
TEST_F(Kernels, RowsPassThroughSharedMemoryOrAroundIt) {
  for (const int64_t columns : {67, 1027, 6000}) {
    SCOPED_TRACE(columns);
    expect_as_on_cpu(
        [&](Device device) {
          const Tensor x = randn({19, columns}, {.device = device});
          return Tensors{(x.softmax(1) * columns).softmax(1) * columns};
        },
        /*compiled=*/true);
  }
}

TEST_F(Kernels, PoolsWhoseWindowsAByteCanAndCannotNumber) {
  for (const int64_t side : {16, 17}) {
    expect_as_on_cpu([&](Device device) {
      // Each window's maximum is in its last place.
      const Tensor x = arange(8 * 19 * 19, {DType::kFloat32, device})
                           .reshape({1, 8, 19, 19})
                           .requires_grad_();
      return grad({nn::max_pool2d(x, side, {.stride = 2}).sum()}, {x});
    });
  }
}

TEST_F(Kernels, PoolsOfHalvesAreTheCpus) {
  for (const int64_t channels : {5, 6, 16}) {
    expect_as_on_cpu([&](Device device) {
      const Tensor x =
          small_integers({2, channels, 9, 7}, DType::kBFloat16, device)
              .requires_grad_();
      const Tensor y = nn::max_pool2d(x, 3, {.stride = 2, .padding = 1});
      return Tensors{y.detach(), grad({(y * y).sum()}, {x})[0]};
    });
  }
}

}  // namespace
}  // namespace tandem::test
