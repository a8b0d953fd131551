// Each way of going faster that has a setting, against the CPU.
#include <functional>
#include <random>

#include "tests/cuda/checks/device.h"

namespace tandem::test {
namespace {

using Shortcuts = OnPoisonedGpu;

// Short and long rows, both widths, and a last block that is not full.
TEST_F(Shortcuts, RowsOfRandomShapes) {
  constexpr int64_t kColumns[] = {3, 8, 36, 65, 128, 700, 1028};
  std::mt19937 rng(0);
  for (const int64_t columns : kColumns) {
    const auto rows = static_cast<int64_t>(16 + 9000 / columns + rng() % 9);
    const int64_t offset = columns == 128 ? 1 : 0;
    SCOPED_TRACE(testing::Message() << rows << " by " << columns);
    expect_as_on_cpu([&](Device device) {
      const Tensor x = randn({rows * columns + 1}, {.device = device})
                           .narrow(0, offset, rows * columns)
                           .view({rows, columns})
                           .detach()
                           .requires_grad_();
      const Tensor weight =
          randn({columns}, {.device = device, .requires_grad = true});
      return compile([&] {
        const Tensor spread = x + arange(columns, {.device = device}) % 2 * 8;
        const Tensor y = nn::layer_norm(spread, {columns}, weight).softmax(1);
        Tensors all = grad({y.square().sum()}, {x, weight});
        all.push_back(y.detach());
        return all;
      })();
    });
  }
}

// More parameters than one launch has arguments for, of all sizes. The clipping
// makes the large updates depend on small kernels.
TEST_F(Shortcuts, AnOptimizerWithManyParameters) {
  expect_as_on_cpu([](Device device) {
    Tensors parameters;
    for (int64_t i = 0; i < 140; ++i) {
      parameters.push_back(randn({i % 35 == 0 ? 9000 + i : 1 + i},
                                 {.device = device, .requires_grad = true}));
    }
    optim::AdamW optimizer(parameters, {.lr = 0.1, .amsgrad = true});
    auto step = compile([&] {
      for (const Tensor& parameter : parameters) {
        parameter.set_grad(parameter.detach().cos());
      }
      nn::utils::clip_grad_norm_(parameters, 50);
      optimizer.step();
    });
    for (int i = 0; i < 3; ++i) {
      step();
    }
    return Tensors{cat(parameters).detach()};
  });
}

// The same kernel runs again, side by side with itself in a graph.
TEST_F(Shortcuts, LongSumsRepeat) {
  expect_as_on_cpu([](Device device) {
    const Tensor a = rand({1500, 24}, {.device = device}), b = rand_like(a);
    auto f =
        compile([&] { return cat({a.sum(0), b.sum(0), b.amax().view({1})}); });
    Tensors results;
    for (int i = 0; i < 4; ++i) {
      results.push_back(f());
      a.add_(1);
    }
    return results;
  });
}

// Whole numbers, so that only the results are rounded.
TEST_F(Shortcuts, HalvesOnTensorCores) {
  for (const DType dtype : {DType::kFloat16, DType::kBFloat16}) {
    expect_as_on_cpu([&](Device device) {
      const auto whole = [&](const Shape& shape) {
        return randint(-2, 3, shape, {dtype, device, /*requires_grad=*/true});
      };
      const Tensor x = whole({4, 16, 8, 8}), w = whole({32, 16, 4, 4}),
                   m = whole({4, 16, 24});
      const Tensor y = nn::conv2d(x, w, {}, {.stride = 2, .padding = 1});
      const Tensor z =
          matmul(y.sign().flatten(2), m) + matmul(y.flatten(2), m[0]);
      Tensors all = grad({y, z}, {x, w, m},
                         {.grad_outputs = {ones_like(y), ones_like(z)}});
      all.push_back(z.detach());
      return all;
    });
  }
}

// Each label is on the GPU, and has a write before and after its check.
TEST_F(Shortcuts, TheFirstBadLabelLeavesWhatEagerModeDoes) {
  const Tensor total = zeros({3000}, {.device = kGpu});
  const Tensor labels = zeros({3}, {DType::kInt64, kGpu});
  auto f = compile([&] {
    for (int64_t i = 0; i < 3; ++i) {
      total.mul_(2);
      total[i].add_(1);
      nn::one_hot(labels[i], 2);
    }
    total.add_(100);
  });
  const auto run = [&](const std::vector<int64_t>& given) {
    total.zero_();
    labels.copy_(tensor(given, {3}, {.device = kGpu}));
    std::string message;
    try {
      f();
    } catch (const DataError& error) {
      message = error.what();
    }
    return std::pair(total.narrow(0, 0, 4).to_vector<int64_t>(),
                     message.substr(0, 16));
  };
  using Outcome = std::pair<std::vector<int64_t>, std::string>;
  for (int round = 0; round < 3; ++round) {
    EXPECT_EQ(run({0, 1, 0}), Outcome({104, 102, 101, 100}, ""));
    EXPECT_EQ(run({5, 6, 0}), Outcome({1, 0, 0, 0}, "one_hot: index 5"));
    EXPECT_EQ(run({0, 6, 7}), Outcome({2, 1, 0, 0}, "one_hot: index 6"));
    EXPECT_EQ(run({0, 1, 7}), Outcome({4, 2, 1, 0}, "one_hot: index 7"));
  }
}

TEST_F(Shortcuts, WhatTheHostKnowsOfLabelsEndsWithAWrite) {
  const Tensor logits = zeros({3, 4}, {.device = kGpu});
  const auto upload = [](const std::vector<int64_t>& labels) {
    return tensor(labels, {3}).to(kGpu);
  };
  const Tensor labels = upload({3, -100, 0});
  EXPECT_NO_THROW(nn::cross_entropy(logits, labels));
  labels[0].add_(1);
  for (const Tensor& bad : {labels, upload({0, -100, -1}), upload({0, 4, 1}),
                            upload({1, 2, 256 + 5}).to(DType::kUInt8),
                            arange(2, 5, {.device = kGpu})}) {
    EXPECT_THROW(nn::cross_entropy(logits, bad), DataError);
  }
}

}  // namespace
}  // namespace tandem::test
