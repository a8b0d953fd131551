// Sizes that are beyond an emulator: those at which cuDNN picks its tensor-core
// engines, and those that need 64-bit indices.
#include "demos/nets.h"
#include "tests/cuda/checks/device.h"

namespace tandem::test {
namespace {

class Large : public OnPoisonedGpu {
 protected:
  Large() { cuda::set_settings({}); }

  void TearDown() override {
    EXPECT_EQ(gpu().stream.graph_counts().failures, 0)
        << gpu().stream.take_refusal();
    cuda::empty_cache();
  }
};

// The norm of the difference, over that of `expected`.
double error_of(const Tensor& actual, const Tensor& expected) {
  const auto wide = [](const Tensor& x) {
    return x.detach().to(Device::cpu()).to(DType::kFloat64);
  };
  const Tensor truth = wide(expected);
  return ((wide(actual) - truth).square().sum() / truth.square().sum())
      .sqrt()
      .item<double>();
}

// TF32 rounds each operand by up to 2^-11, or truncates it by up to 2^-10.
constexpr double kTf32Error = 1e-3;

// Some engines launch clusters of blocks, which a graph's update may get wrong.
// Every call has new values, at new addresses since the old ones are kept.
void expect_convolutions_to_follow_their_addresses() {
  struct Layer {
    Shape input, weight;
    nn::ConvOptions options;
  };
  for (const Layer& layer :
       {Layer{{64, 64, 14, 14}, {128, 64, 4, 4}, {.stride = 2, .padding = 1}},
        Layer{{64, 1, 28, 28}, {64, 1, 4, 4}, {.stride = 2, .padding = 1}},
        Layer{{64, 128, 7, 7}, {100, 128, 7, 7}, {}},
        Layer{{64, 128, 7, 7}, {1, 128, 7, 7}, {}},
        Layer{{32, 128, 16, 16}, {128, 128, 3, 3}, {.padding = 1}},
        Layer{{16, 3, 65, 63}, {40, 3, 7, 5}, {.stride = 2, .padding = 3}}}) {
    SCOPED_TRACE(testing::Message() << layer.input << " by " << layer.weight);
    const auto all_three = [&](const Tensor& x, const Tensor& w) {
      const Tensor y = nn::conv2d(x, w, {}, layer.options);
      const Tensors gradients = grad({y.square().sum()}, {x, w});
      return Tensors{y.detach(), gradients[0], gradients[1]};
    };
    auto compiled = compile(all_three);
    const int64_t graphs = gpu().stream.graph_counts().launches;
    std::vector<Tensors> kept;
    for (int call = 0; call < 5; ++call) {
      const Tensor x = randn(layer.input).requires_grad_();
      const Tensor w = randn(layer.weight).requires_grad_();
      const Tensors moved{x.detach().to(kGpu).requires_grad_(),
                          w.detach().to(kGpu).requires_grad_()};
      const Tensors on_cpu = all_three(x, w);
      const Tensors eager = all_three(moved[0], moved[1]);
      const Tensors replayed = compiled(moved[0], moved[1]);
      for (size_t i = 0; i < on_cpu.size(); ++i) {
        // A gradient passes through two convolutions.
        EXPECT_LT(error_of(replayed[i], on_cpu[i]),
                  (i == 0 ? 1 : 2) * kTf32Error)
            << "call " << call << ", result " << i;
        EXPECT_LT(error_of(replayed[i], eager[i]), 1e-5)
            << "call " << call << ", result " << i;
      }
      kept.insert(kept.end(), {moved, replayed});
    }
    EXPECT_EQ(gpu().stream.graph_counts().launches - graphs, 4);
  }
}

TEST_F(Large, ConvolutionsFollowTheirAddressesInAGraph) {
  expect_convolutions_to_follow_their_addresses();
}

TEST_F(Large, SoDoTheEnginesThatAreChosenByTiming) {
  cuda::set_settings({.conv_benchmark = true});
  expect_convolutions_to_follow_their_addresses();
}

// The losses of each step, and then the weights.
Tensors train_dcgan(Device device, bool compiled) {
  manual_seed(0);
  nn::Sequential g = demos::make_generator();
  nn::Sequential d = demos::make_discriminator(nn::BatchNorm2d(128));
  g.to(device);
  d.to(device);
  optim::SGD g_optimizer(g.parameters(), {.lr = 1e-3, .momentum = 0.5});
  optim::SGD d_optimizer(d.parameters(), {.lr = 1e-3, .momentum = 0.5});
  const auto descend = [](optim::Optimizer& optimizer, const Tensor& loss) {
    optimizer.zero_grad();
    loss.backward();
    optimizer.step();
    return loss.detach();
  };
  const auto step = [&](const Tensor& real) {
    const Tensor fake = g(demos::make_noise(64, device));
    const Tensor real_loss = demos::loss_towards(1, d(real));
    const Tensor d_loss = descend(
        d_optimizer, real_loss + demos::loss_towards(0, d(fake.detach())));
    return Tensors{d_loss,
                   descend(g_optimizer, demos::loss_towards(1, d(fake)))};
  };
  auto compiled_step = compile(step);
  Tensors results;
  for (int i = 0; i < 8; ++i) {
    const Tensor real = rand({64, 1, 28, 28}, {.device = device});
    results.push_back(stack(compiled ? compiled_step(real) : step(real)));
  }
  for (const nn::Sequential* net : {&g, &d}) {
    for (const Tensor& parameter : net->parameters()) {
      if (parameter.dim() == 4) {
        results.push_back(parameter.detach());
      }
    }
  }
  return results;
}

TEST_F(Large, TheDcganTrainsAsOnTheCpu) {
  gpu().memory.set_poisoning(false);  // Its fills would be nodes of the graph.
  const Tensors expected = train_dcgan(Device::cpu(), false);
  for (bool compiled : {false, true}) {
    const Tensors actual = train_dcgan(kGpu, compiled);
    for (size_t i = 0; i < expected.size(); ++i) {
      EXPECT_LT(error_of(actual[i], expected[i]), 5 * kTf32Error)
          << "result " << i << (compiled ? ", compiled" : ", eager");
    }
  }
}

TEST_F(Large, IndicesGoBeyond32Bits) {
  constexpr int64_t kRows = (1 << 16) + 3, kColumns = 1 << 16;
  if (gpu().stream.properties().memory < 3 * kRows * kColumns) {
    GTEST_SKIP() << "it needs 13 GB";
  }
  const Tensor rows = arange(kRows, {.device = kGpu});
  const Tensor columns = arange(kColumns, {.device = kGpu});
  // Row i is ones up to column i.
  const Tensor table = columns <= rows.unsqueeze(1);
  const auto totals = compile([&] {
    return Tensors{table.sum(1), table.sum(0), table.narrow(1, 1, 9).sum()};
  })();
  EXPECT_TRUE(agree(totals[0], minimum(rows + 1, kColumns)));
  EXPECT_TRUE(agree(totals[1], kRows - columns));
  EXPECT_EQ(totals[2].item<int64_t>(), 9 * kRows - 45);
  const Tensor picks = rows.narrow(0, kRows - 6, 6);
  EXPECT_TRUE(
      agree(table.index_select(0, picks).sum(1), minimum(picks + 1, kColumns)));
}

}  // namespace
}  // namespace tandem::test
