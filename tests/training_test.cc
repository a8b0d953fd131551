// Whole training steps: the benchmarks' workloads, and a GAN that must learn.
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "benchmarks/workloads.h"
#include "gtest/gtest.h"
#include "tandem.h"

namespace tandem::test {
namespace {

using benchmarks::Step;
using benchmarks::Workload;

int64_t peak_of(const Step& step) {
  reset_peak_memory();
  step();
  return memory_stats().peak_bytes;
}

// What a steady step records, and launches. A change that moves one of these
// should mean to.
struct Counts {
  int64_t ops, kernels;
};
Counts counts_of(const std::string& workload) {
  return std::map<std::string, Counts>{
      {"seed", {23, 8}},           {"actor_critic", {205, 42}},
      {"mlp_gan", {297, 62}},      {"dcgan", {486, 74}},
      {"wgan_gp", {143, 45}},      {"cnn", {271, 33}},
      {"pointwise", {21, 3}},      {"gpt", {1045, 126}},
      {"gpt_long", {586, 70}},     {"lstm", {3362, 810}},
      {"lstm_layer", {3162, 736}}, {"resnet", {1248, 149}},
      {"mobilenet", {1367, 99}},   {"pix2pix", {994, 261}}}
      .at(workload);
}

class Workloads : public testing::TestWithParam<Workload> {};

TEST_P(Workloads, AreOnePlanOfKnownSizeAndNoMoreMemory) {
  const Step step = GetParam().make(Device::cpu());
  auto compiled = compile(std::cref(step));
  // The first steps differ: they make the optimizer's state and the gradients.
  compiled();
  compiled();
  const CompileStats before = compiled.stats();
  const int64_t compiled_peak = peak_of(std::ref(compiled));
  const CompileStats after = compiled.stats();
  EXPECT_EQ(after.graph_breaks, 0);
  EXPECT_LE(after.compilations, 2);
  EXPECT_EQ(after.compilations, before.compilations);
  const auto [ops, kernels] = counts_of(GetParam().name);
  EXPECT_EQ(after.recorded_ops - before.recorded_ops, ops);
  EXPECT_EQ(after.kernel_launches - before.kernel_launches, kernels);
  EXPECT_LE(compiled_peak, peak_of(step));
}

INSTANTIATE_TEST_SUITE_P(, Workloads,
                         testing::ValuesIn(benchmarks::workloads()),
                         [](const auto& test) { return test.param.name; });

// Compiled, its products round the weights and gradients themselves.
TEST(Autocast, ACompiledStepGivesTheBitsOfAnEagerOne) {
  const auto train = [](bool compiled) {
    manual_seed(0);
    nn::Sequential net(nn::Conv2d(16, 32, 3, {.stride = 2, .padding = 1}),
                       nn::ReLU(), nn::Conv2d(32, 48, 1), nn::Flatten(),
                       nn::Linear(48 * 25, 33), nn::GELU(), nn::Linear(33, 7));
    optim::Adam optimizer(net.parameters());
    const Tensor x = randn({9, 16, 10, 10});
    auto step = compile(
        [&] {
          const AutocastGuard autocast(DType::kBFloat16);
          optimizer.zero_grad();
          net(x).square().mean().backward();
          optimizer.step();
        },
        {.enabled = compiled});
    for (int i = 0; i < 3; ++i) {
      step();
    }
    return net.parameters();
  };
  const Tensors eager = train(false), compiled = train(true);
  for (size_t i = 0; i < eager.size(); ++i) {
    EXPECT_TRUE(equal(eager[i], compiled[i])) << i;
    EXPECT_TRUE(equal(eager[i].grad(), compiled[i].grad())) << i;
  }
}

// Real points lie around (2, -1). Returns generated ones.
Tensor train_gan(bool compiled) {
  manual_seed(1);
  nn::Sequential g(nn::Linear(4, 16), nn::BatchNorm1d(16), nn::ReLU(),
                   nn::Linear(16, 2));
  nn::Sequential d(nn::Linear(2, 16), nn::LeakyReLU(0.2), nn::Linear(16, 1));
  optim::Adam g_optimizer(g.parameters(), {.lr = 5e-3, .betas = {0.5, 0.999}});
  // Without the decay, the generator circles around the real points for ever.
  optim::Adam d_optimizer(
      d.parameters(),
      {.lr = 5e-3, .betas = {0.5, 0.999}, .weight_decay = 0.01});
  const auto step = [&] {
    const Tensor real = randn({64, 2}) * 0.5 + tensor({2, -1}, {2});
    const Tensor fake = g(randn({64, 4}));
    d_optimizer.zero_grad();
    (nn::softplus(-d(real)) + nn::softplus(d(fake.detach()))).mean().backward();
    d_optimizer.step();
    g_optimizer.zero_grad();
    nn::softplus(-d(fake)).mean().backward();
    g_optimizer.step();
  };
  auto compiled_step = compile(step);
  for (int i = 0; i < 800; ++i) {
    compiled ? compiled_step() : step();
  }
  return g(randn({1000, 4}));
}

TEST(Training, ACompiledGanLearnsWhatAnEagerOneDoes) {
  const Tensor points = train_gan(true);
  const std::vector<double> mean = points.mean(0).to_vector<double>();
  EXPECT_NEAR(mean[0], 2, 0.3);
  EXPECT_NEAR(mean[1], -1, 0.3);
  EXPECT_EQ(points.to_vector<float>(), train_gan(false).to_vector<float>());
}

}  // namespace
}  // namespace tandem::test
