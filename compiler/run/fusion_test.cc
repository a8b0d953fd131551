// Eager code compiles only what it will use again.
#include "compiler/fusion.h"

#include <random>

#include "gtest/gtest.h"
#include "tandem.h"

namespace tandem::internal {
namespace {

CompileStats stats_of(absl::FunctionRef<void()> work) {
  const CompileStats before = FusionSite::stats();
  work();
  const CompileStats after = FusionSite::stats();
  return {.compilations = after.compilations - before.compilations,
          .recorded_ops = after.recorded_ops - before.recorded_ops,
          .kernel_launches = after.kernel_launches - before.kernel_launches};
}

TEST(RunFused, ARecurrentLayersLengthsShareTheirPlans) {
  for (const bool batch_first : {false, true}) {
    nn::LSTM lstm(3, 4, {.batch_first = batch_first, .bidirectional = true});
    const auto train = [&](int64_t least, int64_t most) {
      for (int64_t length = least; length <= most; ++length) {
        const Tensor x =
            batch_first ? randn({2, length, 3}) : randn({length, 2, 3});
        lstm(x).output.square().sum().backward();
      }
    };
    train(65, 97);
    const CompileStats later = stats_of([&] { train(98, 140); });
    EXPECT_EQ(later.compilations, 0);
    EXPECT_GT(later.recorded_ops, 2 * later.kernel_launches);
  }
}

TEST(RunFused, SoDoThoseOfAWideLayer) {
  const nn::RNN rnn(3, 256);
  const auto train = [&](int64_t length) {
    const Tensor output = rnn(randn({length, 1, 3})).output;
    EXPECT_EQ(output.size(0), length);
    output.square().sum().backward();
  };
  for (const int64_t rest : {3, 20}) {
    train(96 + rest);
    EXPECT_EQ(stats_of([&] { train(160 + rest); }).compilations, 0);
  }
}

// One cell at a time, in float64, has no pieces.
TEST(RunFused, ASequenceInPiecesIsItsCellsInTurn) {
  nn::GRU layer(3, 4);
  nn::GRUCell cell(3, 4);
  layer.to(DType::kFloat64);
  cell.to(DType::kFloat64);
  StateDict weights;
  for (const auto& [name, weight] : layer.state_dict()) {
    weights[name.substr(0, name.find("_l0"))] = weight;
  }
  cell.load_state_dict(weights);
  const Tensor x = randn({45, 2, 3}).to(DType::kFloat64).requires_grad_();
  Tensor h = zeros({2, 4}).to(DType::kFloat64);
  Tensors steps;
  for (const Tensor& now : x.unbind()) {
    steps.push_back(h = cell(now, h));
  }
  const auto results = [&](const Tensor& output, Tensors inputs) {
    inputs.push_back(x);
    Tensors all = grad({output.square().sum()}, inputs);
    all.push_back(output);
    return all;
  };
  const Tensors actual = results(layer(x).output, layer.parameters());
  const Tensors expected = results(stack(steps), cell.parameters());
  for (size_t i = 0; i < expected.size(); ++i) {
    EXPECT_LT((actual[i] - expected[i]).abs().max().item<double>(), 1e-11);
  }
}

TEST(RunFused, AnOptimizerWhoseGradientsComeAndGoFusesEachUpdateAlone) {
  constexpr int kSizes = 6;
  Tensors parameters, twins;
  for (int i = 0; i < 4 * kSizes; ++i) {
    parameters.push_back(randn({2 + i % kSizes}).requires_grad_());
    twins.push_back(parameters.back().detach().clone().requires_grad_());
  }
  optim::Adam optimizer(parameters), twin(twins);
  auto step_twin = compile([&] { twin.step(); }, {.patience = 1000});
  std::mt19937 random(1);
  const auto train = [&](int steps, bool varies) {
    return stats_of([&] {
      for (int step = 0; step < steps; ++step) {
        for (size_t i = 0; i < parameters.size(); ++i) {
          const bool is_absent = varies && random() % 2 == 0;
          parameters[i].set_grad(is_absent ? Tensor() : randn_like(twins[i]));
          twins[i].set_grad(parameters[i].grad());
        }
        optimizer.step();
        step_twin();
      }
    });
  };
  EXPECT_LE(train(20, true).compilations, 9 + 2 * kSizes);
  const CompileStats varied = train(100, true);
  EXPECT_EQ(varied.compilations, 0);
  EXPECT_GT(varied.recorded_ops, 4 * varied.kernel_launches);

  // Once its steps repeat, it fuses them whole again.
  EXPECT_LE(train(200, false).compilations, 1);
  EXPECT_LT(train(1, false).kernel_launches, kSizes);
  for (size_t i = 0; i < parameters.size(); ++i) {
    EXPECT_EQ(parameters[i].to_vector<float>(), twins[i].to_vector<float>());
  }
}

TEST(RunFused, WorkThatSeldomRepeatsIsSeldomCompiled) {
  const Tensor total = zeros({1});
  const CompileStats stats = stats_of([&] {
    for (int call = 0; call < 3000; ++call) {
      const Tensor x = ones({1 + (call % 10 == 0 ? call : 0)});
      fused<2>([&] {
        for (int i = 0; i < 20; ++i) {
          total.add_(x.amax());
        }
      });
    }
  });
  EXPECT_LE(stats.compilations, 10);  // Of 300 shapes.
  EXPECT_EQ(total.item<double>(), 60'000);
}

}  // namespace
}  // namespace tandem::internal
