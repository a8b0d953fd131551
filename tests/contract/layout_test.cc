// Channels-last never shows: a tensor that PyTorch would hold contiguous
// behaves so. The truth is the same program on a tensor that really is
// contiguous.
#include <random>
#include <thread>

#include "tests/contract/both_modes.h"

namespace tandem::test {
namespace {

TANDEM_IN_BOTH_MODES(Layout);

// The same values, as the result of a convolution.
Tensor convolved(T x) {
  return nn::conv2d(x, eye(x.size(1)).view({x.size(1), -1, 1, 1}));
}

TEST_P(Layout, PruningThroughAFlatWeightReachesIt) {
  const nn::Conv2d conv(3, 4, 3);
  wrap([&] {
    const NoGradGuard no_grad;
    const Tensor flat = conv.weight.flatten();
    flat.index_put_({flat.abs().topk(54, 0, {.largest = false}).indices}, 0);
  })();
  EXPECT_EQ((conv.weight == 0).sum().item<int>(), 54);
}

TEST_P(Layout, AViewOfAWeightFollowsItsOptimizer) {
  const nn::Conv2d conv(3, 4, 3);
  optim::SGD optimizer(conv.parameters(), {.lr = 1});
  const auto step = wrap([&] {
    optimizer.zero_grad();
    conv(ones({1, 3, 3, 3})).sum().backward();
    conv.weight.grad().view({-1}).narrow(0, 1, 107).zero_();
    optimizer.step();
  });
  step();
  step();  // The update is spliced from now on.
  const Tensor rows = conv.weight.detach().view({4, -1});
  nn::init::ones_(conv.weight);
  step();
  EXPECT_TRUE(holds(rows[0].narrow(0, 0, 3), {0, 1, 1}));
  EXPECT_TRUE(holds(rows.sum(), {107}));
}

TEST_P(Layout, ChangingWhatAFlatViewSavedIsAnError) {
  const Tensor h = convolved(ones({1, 2, 2, 2}).requires_grad_());
  const Tensor y = wrap([](T h) { return h.flatten().square().sum(); })(h);
  h.mul_(2);
  EXPECT_TRUE(raises([&] { y.backward(); }, {"modified", "mul_"}));
}

TEST_P(Layout, ANormOfATransposeIsContiguous) {
  for (T y : wrap([](T x) {
         return Tensors{nn::layer_norm(x, {3}), nn::group_norm(x, 2)};
       })(randn({2, 3, 4}).transpose(1, 2))) {
    y.flatten().zero_();
    EXPECT_TRUE(holds(y.abs().sum(), {0}));
  }
}

// Both tensors are channels-last in memory, but only one of them shows it.
TEST_P(Layout, APureBackwardSeesEachCallsStrides) {
  const auto step = wrap([](T x, T image) {
    const auto forward = [&](FunctionContext& context) {
      context.save_for_backward({image});
      return x + 0;
    };
    const auto backward = [](const FunctionContext& context) -> TensorList {
      return {context.grad() * context.saved(0).strides()[1]};
    };
    custom_function("stride", {x}, forward, backward, {.pure = true})
        .backward();
  });
  const Tensor hidden = convolved(ones({1, 2, 3, 3}));
  const Tensor permuted = ones({1, 3, 3, 2}).permute({0, 3, 1, 2});
  for (int call = 0; call < 6; ++call) {
    const Tensor x = leaf({1});
    step(x, call % 2 == 0 ? hidden : permuted);
    EXPECT_TRUE(holds(x.grad(), {call % 2 == 0 ? 9.0 : 1.0}));
  }
}

TEST(DataPtr, IsRowMajorAndStaysShared) {
  const Tensor y =
      convolved(arange(8.0).to(DType::kFloat32).view({1, 2, 2, 2}));
  const Tensor alias = y.detach(), flat = y.flatten(), plane = y[0][1];
  float* values = flat.data_ptr<float>();
  EXPECT_EQ(std::vector(values, values + 8),
            (std::vector<float>{0, 1, 2, 3, 4, 5, 6, 7}));
  EXPECT_EQ(y.data_ptr<float>(), values);
  EXPECT_EQ(plane.data_ptr<float>(), values + 4);
  values[5] = 50;
  EXPECT_TRUE(holds(convolved(alias), {0, 1, 2, 3, 4, 50, 6, 7}));
  plane.zero_();
  EXPECT_EQ(values[5], 0);
}

TEST(Mirrors, ThreadsMayFlattenOneWeight) {
  const nn::Conv2d conv(2, 2, 2);
  const auto flatten = [&] {
    for (int i = 0; i < 1000; ++i) {
      conv.weight.flatten();
    }
  };
  const Tensor flat = conv.weight.detach().flatten();
  {
    const std::jthread one(flatten), other(flatten);
  }
  nn::init::ones_(conv.weight);
  EXPECT_TRUE(holds(flat.sum(), {16}));
}

TEST_P(Layout, LayersGiveContiguousResultsAndGradients) {
  nn::BatchNorm2d batch_norm(4);
  const nn::GroupNorm group_norm(2, 4);
  const nn::InstanceNorm2d instance_norm(4);
  const nn::Conv1d conv1d(4, 4, 3);
  const nn::Conv2d conv(4, 4, 3), pointwise(4, 8, 1),
      same(4, 4, 2, {.padding = nn::kSamePadding});
  const nn::Conv3d conv3d(2, 3, 2);
  const nn::ConvTranspose2d transposed(4, 4, 3);
  using F = std::function<Tensor(T)>;
  const std::vector<std::pair<std::string, F>> layers{
      {"conv1d", [&](T x) { return conv1d(x.flatten(2)); }},
      {"conv", [&](T x) { return conv(x); }},
      {"unbatched", [&](T x) { return conv(x[0]).relu(); }},
      {"pointwise", [&](T x) { return pointwise(x); }},
      {"same", [&](T x) { return same(x); }},
      {"conv3d", [&](T x) { return conv3d(x.unflatten(1, {2, 2})); }},
      {"transposed", [&](T x) { return transposed(x); }},
      {"batch_norm", [&](T x) { return batch_norm(x); }},
      {"group_norm", [&](T x) { return group_norm(x); }},
      {"instance_norm", [&](T x) { return instance_norm(x); }},
      {"layer_norm", [](T x) { return nn::layer_norm(x, {4, 6, 6}); }},
      {"max_pool",
       [](T x) { return nn::max_pool2d(x, 4, {.ceil_mode = true}); }},
      {"avg_pool", [](T x) { return nn::avg_pool2d(x, 2); }},
      {"adaptive", [](T x) { return nn::adaptive_avg_pool2d(x, 4); }},
      {"pad", [](T x) { return nn::pad(x, {1, 1, 1, 1}); }},
      {"interpolate",
       [](T x) { return nn::interpolate(x, {.scale_factor = 2}); }},
      {"shuffle", [](T x) { return nn::pixel_shuffle(x, 2); }},
      {"unshuffle", [](T x) { return nn::pixel_unshuffle(x, 2); }},
      {"unfold", [](T x) { return nn::unfold(x, 2); }},
      {"dropout", [](T x) { return nn::dropout(x, 0.5); }},
      {"softmax", [](T x) { return x.softmax(1); }},
      {"cat", [](T x) { return cat({x, x}, 1); }},
      {"sum", [](T x) { return x.sum(2); }},
      {"max", [](T x) { return x.max(2).values; }},
      {"cumsum", [](T x) { return x.cumsum(1); }},
      {"flip", [](T x) { return x.flip({3}); }},
      {"like", [](T x) { return zeros_like(x) + x; }},
      {"to", [](T x) { return x.to(DType::kFloat64); }},
      {"there and back", [](T x) {
         return (x.permute({0, 2, 3, 1}) * 2).permute({0, 3, 1, 2});
       }}};
  for (const auto& [name, layer] : layers) {
    const auto run = wrap([&](T x) {
      const Tensor y = layer(convolved(x));
      y.square().sum().backward();
      return y;
    });
    for (int call = 0; call < 2; ++call) {
      const Tensor x = randn({2, 4, 6, 6}, {.requires_grad = true});
      const Tensor y = run(x);
      EXPECT_TRUE(is_contiguous(y)) << name << ' ' << y.shape() << y.strides();
      EXPECT_TRUE(y.contiguous().is_same(y)) << name;
      EXPECT_TRUE(is_contiguous(x.grad())) << name;
    }
  }
  for (T weight : {conv1d.weight, conv.weight, pointwise.weight, conv3d.weight,
                   transposed.weight}) {
    EXPECT_TRUE(is_contiguous(weight) && is_contiguous(weight.grad()))
        << weight.shape();
  }
}

// Random views, copies and writes, of `image` and of each other. Returns every
// tensor that was made.
Tensors random_views_and_writes(uint32_t seed, T image, T w) {
  std::mt19937 random(seed);
  const auto below = [&](int64_t count) {
    return static_cast<int64_t>(random() % count);
  };
  Tensors all{image};
  for (int step = 0; step < 14; ++step) {
    const Tensor x = all[below(std::ssize(all))];
    const int64_t dim = below(x.dim()), other = below(x.dim()),
                  at = below(x.size(dim));
    switch (below(11)) {
      case 0:
        all.push_back(x.transpose(dim, other));
        break;
      case 1:
        all.push_back(x.slice(dim, at, {}, 1 + below(2)));
        break;
      case 2:
        all.push_back(x.dim() > 1 ? x.select(dim, at) : x);
        break;
      case 3:
        all.push_back(x.flatten(std::min(dim, other), std::max(dim, other)));
        break;
      case 4:
        all.push_back(x.reshape({-1, x.size(dim)}));
        break;
      case 5:
        all.push_back(x.contiguous());
        break;
      case 6:
        x.view({-1})
            .slice(0, at, {}, 2)
            .mul_(w * 0.25);  // Any strides will do.
        break;
      case 7:
        all.push_back(below(2) == 0 ? x.clone() : x + w);
        break;
      case 8:
        x.mul_(0.5).add_(w);
        break;
      case 9:
        x.select(dim, at).fill_(step);
        break;
      default:
        x.scatter_(dim, zeros_like(x.narrow(dim, 0, 1), {DType::kInt64}) + at,
                   (w * 3).expand(x.shape()));
    }
  }
  return all;
}

TEST_P(Layout, RandomViewsAndWritesAreThoseOfAContiguousTensor) {
  for (uint32_t seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    const auto run = [&](bool channels_last) {
      const Tensor x = arange(48)
                           .to(DType::kFloat32)
                           .view({2, 3, 2, 4})
                           .detach()
                           .requires_grad_();
      const Tensor w = tensor(2.0).requires_grad_();
      Tensors all = wrap([&] {
        return random_views_and_writes(seed,
                                       channels_last ? convolved(x) : x * 1, w);
      })();
      Tensor loss = w * 1;
      for (T each : all) {
        loss = loss + (each * arange(each.numel()).view(each.shape())).mean();
      }
      loss.backward();
      all.insert(all.end(), {x.grad(), w.grad()});
      return all;
    };
    const Tensors actual = run(true), expected = run(false);
    for (size_t i = 0; i < actual.size(); ++i) {
      ASSERT_TRUE(same(actual[i], expected[i])) << "tensor " << i;
    }
  }
}

}  // namespace
}  // namespace tandem::test
