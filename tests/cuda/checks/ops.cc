// Every op against its reference, and what the op table leaves out against the
// CPU.
#include <cmath>
#include <functional>
#include <random>

#include "gmock/gmock.h"
#include "tests/cuda/checks/device.h"
#include "tests/cuda/checks/op_table.h"
#include "tests/scenarios/check.h"

namespace tandem::test {
namespace {

struct OpTable : OnPoisonedGpu, testing::WithParamInterface<size_t> {};

TEST_P(OpTable, Row) {
  EXPECT_THAT(check_on_gpu(samples()[GetParam()]), testing::IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(Ops, OpTable,
                         testing::Range<size_t>(0, samples().size()));

struct Scenarios : OnStrictGpu, testing::WithParamInterface<std::string> {};

TEST_P(Scenarios, InBothModes) {
  check_scenario(GetParam(), Mode::kEager, kGpu);
  check_scenario(GetParam(), Mode::kCompiled, kGpu);
}

INSTANTIATE_TEST_SUITE_P(Ops, Scenarios, testing::ValuesIn(scenario_names()),
                         [](const auto& test) { return test.param; });

using Ops = OnStrictGpu;

TEST_F(Ops, RandomNumbersAreTheCpus) {
  const auto draw = [](Device device) {
    const Tensor like = zeros({40, 44}, {.device = device}).transpose(0, 1);
    return Tensors{rand({2048}, {.device = device}),
                   randn({3, 5}, {.device = device}),
                   rand_like(like),
                   randn_like(like, {DType::kFloat64}),
                   rand({7}, {DType::kFloat64, device}),
                   randint(-5, int64_t{1} << 50, {33}, {.device = device}),
                   randperm(9, {.device = device})};
  };
  expect_as_on_cpu(draw);
  expect_as_on_cpu(draw, /*compiled=*/true);
}

// The CPU works in tiles, and a GPU in blocks of queries.
TEST_F(Ops, AttentionDropsTheWeightsThatTheCpuDrops) {
  const auto attend = [](Device device) {
    const Tensor x =
        rand({2, 2, 9, 4}, {.device = device, .requires_grad = true});
    const Tensor y = nn::scaled_dot_product_attention(
        x, x, x, {.dropout_p = 0.3, .is_causal = true});
    return Tensors{y.detach(), grad({y.square().sum()}, {x})[0]};
  };
  expect_as_on_cpu(attend, /*compiled=*/true);
}

// Lines that take many passes and several blocks, with NaNs and ties.
TEST_F(Ops, LongSortsAndScansAreTheCpus) {
  const auto order = [](Device device) {
    const Tensor whole = randint(-50, 50, {2, 1500}, {.device = device});
    const Tensor x = where(whole == 7, NAN, whole * 0.5);
    return Tensors{x.argsort(), x.topk(600).indices, whole.argsort(0),
                   whole.cumsum(1), (1 + whole * 1e-4).cumprod(1)};
  };
  expect_as_on_cpu(order, /*compiled=*/true);
}

TEST_F(Ops, RecomputeAndTheOpsThatReadTheirData) {
  const auto run = [](Device device) {
    const Tensor x = rand({4, 6}, {.device = device, .requires_grad = true});
    const Tensor y = recompute([&] { return nn::dropout(x.exp(), 0.5).sin(); });
    return Tensors{grad({y.sum()}, {x})[0], (x > 0.5).nonzero(),
                   x.detach().masked_select(x > 0.5), multinomial(x, 3),
                   bernoulli(x.detach())};
  };
  expect_as_on_cpu(run);
  expect_as_on_cpu(run, /*compiled=*/true);
}

TEST_F(Ops, SearchingAndIndexedWritesAreTheCpus) {
  const auto run = [](Device device) {
    const Tensor x = rand({4, 6}, {.device = device});
    const Tensor labels = randint(0, 4, {20}, {.device = device});
    const Tensor bytes = (labels * 77).to(DType::kInt8);
    return Tensors{unique(labels).inverse_indices,
                   bincount(labels),
                   histc(x, {5}),
                   isin(labels, labels * 2),
                   median(x),
                   index_fill(x, 1, labels.slice(0, 0, 2), 2),
                   index_put(x, {labels}, x[0], {.accumulate = true}),
                   masked_scatter(x, x > 0.5, -x),
                   fill_diagonal_(x.t().clone(), 3, {.wrap = true}),
                   tril_indices(3, 3, 0, {.device = device}),
                   bitwise_right_shift(bytes, 2),
                   bytes.sort().values,
                   bytes.to(DType::kInt16).to(DType::kFloat16),
                   x.to(DType::kBFloat16).mul(-300).to(DType::kInt16),
                   asin(x) + exponential_(x.clone())};
  };
  expect_as_on_cpu(run);
  expect_as_on_cpu(run, /*compiled=*/true);
}

TEST_F(Ops, IntegersWrapAsOnTheCpu) {
  for (DType dtype : {DType::kUInt8, DType::kInt8, DType::kInt16, DType::kInt32,
                      DType::kInt64}) {
    SCOPED_TRACE(dtype);
    expect_as_on_cpu(
        [&](Device device) {
          const Tensor a = randint(-2'000'000'000, 2'000'000'000, {2, 32, 32},
                                   {.device = device})
                               .to(dtype);
          const Tensor b = randint(-3, 4, {32}, {.device = device}).to(dtype);
          return Tensors{
              a * a + a - b,
              -a,
              a.abs(),
              a.sign(),
              a.relu(),
              b.unsqueeze(1).pow(b),
              maximum(a, b),
              a.amax(1),
              a.sum(2),
              (a < b) + (a == b),
              (a < b).amax(0),
              matmul(a, a.transpose(1, 2)),
              nn::max_pool2d(a, 3),
              a.scatter_add(2, (b == 1).to(DType::kInt64).expand({2, 32, 32}),
                            a)};
        },
        /*compiled=*/true);
  }
}

TEST_F(Ops, MatmulsReadViewsInPlace) {
  for (DType dtype : {DType::kFloat32, DType::kFloat64, DType::kInt64}) {
    expect_as_on_cpu([&](Device device) {
      const Tensor x = randint(-4, 5, {7, 3, 11}).to(device).to(dtype);
      const Tensor interleaved = x.transpose(0, 1).narrow(2, 1, 5);
      const Tensor repeated = x[2].narrow(1, 3, 7).expand({3, 3, 7});
      return Tensors{matmul(repeated, interleaved),
                     matmul(interleaved, interleaved.transpose(1, 2)),
                     matmul(x.select(1, 0), x.select(1, 2).transpose(0, 1)),
                     matmul(x.select(1, 0).select(1, 4), x.select(1, 1))};
    });
  }
}

TEST_F(Ops, HalvesRoundAsOnTheCpu) {
  // Every exponent of a float16 and some beyond, with ties among the digits.
  const Tensor x = cat(
      {(full({}, 2.0).pow(arange(48).unsqueeze(1) - 28) *
        (arange(256) * 17 / 4096.0 - 2))
           .flatten(),
       tensor({NAN, INFINITY, -INFINITY, 65519, 65520, 3.4e38, 1e-40}, {7})});
  for (DType dtype : {DType::kFloat16, DType::kBFloat16}) {
    const Tensor expected = x.to(dtype).to(DType::kFloat32);
    const Tensor actual =
        x.to(kGpu).to(dtype).to(DType::kFloat32).to(Device::cpu());
    EXPECT_EQ((actual != expected).sum().item<int>(), 1)
        << "only the NaN may differ";
    EXPECT_EQ(full({3}, 0.1, {dtype, kGpu}).to_vector<float>(),
              full({3}, 0.1, {dtype}).to_vector<float>());
  }
}

TEST_F(Ops, NansAndInfinitiesAreAsOnTheCpu) {
  expect_as_on_cpu(
      [](Device device) {
        const Tensor x =
            tensor({NAN, INFINITY, -INFINITY, -INFINITY, 1e30, -2.5, 1, NAN},
                   {4, 2}, {.device = device});
        return Tensors{x.amax(1),
                       x.sum(1),
                       x.relu(),
                       x.sigmoid(),
                       x.tanh(),
                       x.sign(),
                       maximum(x, 0),
                       minimum(0, x),
                       x.argmax(1),
                       x.to(DType::kInt64),
                       x.to(DType::kUInt8),
                       x.to(DType::kBool),
                       nn::max_pool2d(x.unsqueeze(0), {1, 2})};
      },
      /*compiled=*/true);
}

// With channels in fours, a thread takes several.
TEST_F(Ops, PoolsOverlapAndTieAsOnTheCpu) {
  for (int64_t channels : {3, 4, 12}) {
    expect_as_on_cpu([&](Device device) {
      const Tensor x = randint(0, 4, {2, channels, 7, 6}, {.device = device})
                           .to(DType::kFloat32)
                           .requires_grad_();
      const Tensor y =
          nn::max_pool2d(x, {3, 2}, {.stride = Size2d(2, 1), .padding = 1});
      return Tensors{y.detach(), grad({(y * rand_like(y)).sum()}, {x})[0]};
    });
  }
}

// One kernel that stores and reduces in three ways. The sizes reach every
// layout of threads: short and long rows, splits, and both widths.
TEST_F(Ops, FusedReductionsOfRandomShapes) {
  constexpr int64_t kSizes[] = {2, 3, 4, 8, 12, 33, 64, 132, 520};
  std::mt19937 rng(0);
  for (int trial = 0; trial < 60; ++trial) {
    Shape shape;
    do {
      shape = {kSizes[rng() % 9], kSizes[rng() % 9], kSizes[rng() % 9]};
    } while (shape[0] * shape[1] * shape[2] > 40'000);
    const int64_t offset = trial % 4 == 0 ? 1 : 0;
    const DType dtype = trial % 5 == 0 ? DType::kFloat64 : DType::kFloat32;
    SCOPED_TRACE(testing::Message() << shape << " at " << offset);
    const Tensor memory = rand({shape[0], shape[1], shape[2] + 4}, {dtype});
    const Tensor scale = rand({shape[1], 1}, {dtype});
    const Tensors on_gpu{memory.to(kGpu), scale.to(kGpu)};
    expect_as_on_cpu(
        [&](Device device) {
          const Tensor y = (device.is_cpu() ? memory : on_gpu[0])
                               .narrow(2, offset, shape[2]) *
                           (device.is_cpu() ? scale : on_gpu[1]);
          return trial % 2 == 0 ? Tensors{y.sum({0, 1}), y.amax({0, 1}),
                                          y.sum(2), y.sum(), y}
                                : Tensors{y.sum({0, 2}), y.square().sum({0, 2}),
                                          y.amax(0), y.sum(1), y};
        },
        /*compiled=*/true);
  }
}

TEST_F(Ops, Tf32IsUsedOnlyWhereItIsAllowed) {
  const Tensor x = randn({8, 64, 8, 8});
  const Tensor w = randn({64, 64, 3, 3}) / 24;
  const auto run = [&](Device device, DType dtype) {
    const Tensor filter = w.to(device).to(dtype);
    const Tensor rows = filter.flatten(1);
    return Tensors{
        nn::conv2d(x.to(device).to(dtype), filter).to(DType::kFloat32),
        matmul(rows, rows.transpose(0, 1)).to(DType::kFloat32)};
  };
  const Tensors exact = run(Device::cpu(), DType::kFloat64);
  for (bool conv : {true, false}) {
    cuda::set_settings({.matmul_allow_tf32 = !conv, .conv_allow_tf32 = conv});
    const Tensors results = run(kGpu, DType::kFloat32);
    const size_t rounded = conv ? 0 : 1;
    EXPECT_TRUE(agree(results[1 - rounded], exact[1 - rounded]));
    EXPECT_LT((results[rounded].to(Device::cpu()) - exact[rounded])
                  .abs()
                  .amax()
                  .item<float>(),
              1e-2);
  }
}

TEST_F(Ops, TheDeterministicSettingRepeatsBitForBit) {
  cuda::set_settings({.deterministic = true});
  const TensorOptions options{DType::kFloat64, kGpu, /*requires_grad=*/true};
  const Tensor x = randn({8, 5, 9, 9}, options);
  const Tensor w = randn({6, 5, 3, 3}, options);
  const Tensor picks = randint(0, 8, {50}, {.device = kGpu});
  const auto gradients = [&] {
    const Tensors both =
        grad({nn::conv2d(x.index_select(0, picks), w).square().sum()}, {x, w});
    return cat({both[0].flatten(), both[1].flatten()}).to_vector<double>();
  };
  EXPECT_TRUE(gradients() == gradients());
}

}  // namespace
}  // namespace tandem::test
