// After a bad label, index or probability, or after running out of memory, the
// model and the optimizer can be saved, and training goes on.
#include "tests/contract/both_modes.h"

namespace tandem::test {
namespace {

TANDEM_IN_BOTH_MODES(Recovery);

using Loss = std::function<Tensor(T scores, T labels)>;

Tensor cross_entropy(T scores, T labels) {
  return nn::cross_entropy(scores, labels);
}

struct Trainer {
  explicit Trainer(Loss loss) : loss(std::move(loss)) {}

  void step(T labels) {
    optimizer.zero_grad();
    loss(model(x), labels).backward();
    optimizer.step();
    ++steps_finished;
  }

  StateDict save() {
    Checkpoint checkpoint;
    checkpoint.add("model", model);
    checkpoint.add("optimizer", optimizer);
    const std::string path = testing::TempDir() + "/recovery";
    checkpoint.save(path);
    checkpoint.load(path);
    return checkpoint.state_dict();
  }

  // It seeds the members that follow.
  const Tensor x = (manual_seed(0), randn({2, 4}));
  nn::Sequential model{nn::Linear(4, 3, {.bias = false}), nn::BatchNorm1d(3)};
  optim::Adam optimizer{model.parameters(), {.lr = 0.1}};
  Loss loss;
  int steps_finished = 0;
};

void expect_same_state(Trainer& actual, Trainer& expected) {
  const StateDict state = actual.save(), truth = expected.save();
  ASSERT_EQ(state.size(), truth.size());
  for (const auto& [name, tensor] : truth) {
    EXPECT_TRUE(same(state.at(name), tensor)) << name;
  }
}

// Runs of batches: 0 is a good one, and 1 a bad one.
const std::vector<std::vector<int64_t>> kColumns{{1, 0, 1, 1, 0}, {0, 1, 0}};

// `loss` refuses labels {1, 7}. A reference makes the good steps alone, and the
// forward passes of the bad ones, which move the batch norm's statistics.
void expect_bad_batches_are_skipped(Wrapper& wrap, const Loss& loss,
                                    bool at_once) {
  const Tensor table = tensor(std::vector<int64_t>{0, 1, 1, 7}, {2, 2});
  for (const std::vector<int64_t>& columns : kColumns) {
    Trainer trainer(loss), reference(loss);
    const auto step = wrap([&](T labels) { trainer.step(labels); });
    for (const int64_t column : columns) {
      const Tensor labels = table.select(1, column);
      if (column == 0) {
        step(labels);
        reference.step(labels);
      } else {
        EXPECT_TRUE(raises([&] { step(labels); }, {"out of range"}));
        reference.model(reference.x);
      }
      expect_same_state(trainer, reference);
    }
    if (at_once) {
      EXPECT_EQ(trainer.steps_finished, reference.steps_finished);
    }
  }
}

// The values are PyTorch's.
// Adam's first step moves a weight by its rate.
TEST_P(Recovery, AnUpdateFunctionStartsAgainAfterItsFirstCallFailed) {
  const Tensors weights{leaf({1, 1})};
  Tensors means(1), squares(1);
  std::vector<int64_t> steps(1);
  const auto step = wrap([&](T index) {
    const Tensor loss = weights[0].index_select(0, late(index)).sum();
    optim::adam(weights, grad({loss}, weights), means, squares, {}, steps,
                {.lr = 0.25});
  });
  EXPECT_TRUE(
      raises([&] { step(full({1}, 5, {DType::kInt64})); }, {"out of range"}));
  step(full({1}, 1, {DType::kInt64}));
  EXPECT_TRUE(holds(weights[0], {1, 0.75}));
  EXPECT_EQ(steps[0], 1);
}

TEST_P(Recovery, ALabelThatTakesArithmeticIsCheckedAtOnce) {
  const std::vector<std::function<Tensor(T)>> minus_one{
      [](T labels) { return labels - 1; },
      [](T labels) { return (labels * 0.5 - 0.5).mul(2).to(DType::kInt64); },
      [](T labels) { return arange(-1, 3)[labels]; },
      [](T labels) { return cat({labels * 0, labels - 1}).narrow(0, 1, 1); },
      [](T labels) { return stack({labels, -ones_like(labels)}).sum(0); }};
  for (const auto& label_of : minus_one) {
    const Tensor weight =
        (arange(6) * 1.37).sin().mul(0.5).view({3, 2}).requires_grad_();
    const Tensor bias = (arange(3) * 1.74).sin().mul(0.5).requires_grad_();
    optim::SGD optimizer({weight, bias}, {.lr = 0.1});
    optim::ExponentialLR schedule(optimizer, 0.5);
    Tensor total = zeros({});
    const auto step = wrap([&](T labels) {
      const Tensor loss = cross_entropy(nn::linear(ones({1, 2}), weight, bias),
                                        label_of(labels));
      total = total + loss.detach();
      optimizer.zero_grad();
      loss.backward();
      optimizer.step();
      schedule.step();
    });
    step(full({1}, 1));
    EXPECT_TRUE(raises([&] { step(full({1}, 0)); }, {"out of range"}));
    step(full({1}, 2));
    EXPECT_NEAR(total.item<double>(), 2.00107, 1e-5);
    EXPECT_NEAR(weight.square().sum().item<double>(), 0.689554, 1e-5);
  }
}

TEST_P(Recovery, AWriteThatIsLostTakesItsHistoryWithIt) {
  const Tensor w = tensor({1, 2}, {2}, {.requires_grad = true});
  const Tensor h = w * 1, tail = h.narrow(0, 1, 1);
  const auto f = wrap([&](T position) {
    h.mul_(5);
    ones({2}).index_select(0, late(position) - 1);
    h.mul_(3);
    h.index_put_({arange(1)}, 0);
  });
  EXPECT_TRUE(raises([&] { f(full({1}, 9)); }, {"index 8"}));
  EXPECT_TRUE(holds(h, {5, 10}));
  EXPECT_TRUE(holds(grad({h.sum() + tail.sum()}, {w})[0], {5, 10}));
  f(full({1}, 1));
  EXPECT_TRUE(holds(h, {0, 150}));
}

TEST_P(Recovery, WhatIsPassedInIsCheckedAtOnceWhateverItsTypeOrView) {
  const std::vector<Loss> losses{
      cross_entropy,
      [](T s, T y) { return cross_entropy(s, y.to(DType::kInt32)); },
      [](T s, T y) { return cross_entropy(s, y.to(DType::kUInt8).clone()); },
      [](T s, T y) {
        return s.gather(1, y.to(DType::kInt32).unsqueeze(1)).sum();
      },
      [](T s, T y) { return s[y].square().sum(); },
      [](T s, T y) { return (s * 1).index_put_({y, y}, 0).square().sum(); },
      [](T s, T y) {
        return nn::embedding(y.expand({2, 2}), s).square().sum();
      },
      [](T s, T y) {
        return nn::binary_cross_entropy(s.select(1, 0).sigmoid(),
                                        y.to(DType::kFloat32));
      },
  };
  for (size_t i = 0; i < losses.size(); ++i) {
    SCOPED_TRACE(i);
    expect_bad_batches_are_skipped(wrap, losses[i], /*at_once=*/true);
  }
}

TEST_P(Recovery, WhatTheStepComputedLeavesTheSameState) {
  const std::vector<Loss> losses{
      [](T s, T y) { return cross_entropy(s, late(y)); },
      [](T s, T y) { return s[late(y)].square().sum(); },
      [](T s, T y) {
        return nn::binary_cross_entropy(
                   s.select(1, 0).sigmoid() * y / 2 + y / 8, ones({2})) +
               nn::binary_cross_entropy(late(y) / 2, ones({2}));
      },
  };
  for (size_t i = 0; i < losses.size(); ++i) {
    SCOPED_TRACE(i);
    expect_bad_batches_are_skipped(wrap, losses[i], /*at_once=*/false);
  }
}

TEST_P(Recovery, StepsBeforeTheBadOneInACallAreKept) {
  const Loss loss = [](T s, T y) { return cross_entropy(s, late(y)); };
  Trainer trainer(loss), reference(loss);
  const auto steps = wrap([&](T batches) {
    for (const Tensor& labels : batches.unbind()) {
      trainer.step(labels);
    }
  });
  const Tensor batches =
      tensor(std::vector<int64_t>{0, 1, 2, 1, 7, 0, 1, 1}, {4, 2});
  EXPECT_TRUE(raises([&] { steps(batches); }, {"label 7"}));
  reference.step(batches[0]);
  reference.step(batches[1]);
  reference.model(reference.x);
  expect_same_state(trainer, reference);
  steps(batches.narrow(0, 3, 1));
  reference.step(batches[3]);
  expect_same_state(trainer, reference);
}

TEST_P(Recovery, WritesBeforeACheckHaveHappenedAndThoseAfterItHaveNot) {
  const Tensor total = constant({1, 2}), replaced = constant({3});
  Tensor made;
  const auto f = wrap([&](T label) {
    total.add_(10);
    made = total * 2;
    nn::cross_entropy(zeros({1, 3}), late(label) + 1);
    total.add_(100);
    replaced.fill_(4);
  });
  EXPECT_TRUE(raises([&] { f(full({1}, 2)); }, {"label 3"}));
  EXPECT_TRUE(holds(cat({total, made, replaced}), {11, 12, 22, 24, 3}));
  f(full({1}, 0));
  EXPECT_TRUE(holds(cat({total, made, replaced}), {121, 122, 42, 44, 4}));
}

TEST_P(Recovery, GradientsAccumulateOverTheGoodBatchesAlone) {
  const Tensor scores = leaf({0, 0});
  const auto f = wrap([&](int64_t label) {
    cross_entropy(scores, late(full({}, label))).backward();
  });
  EXPECT_TRUE(raises([&] { f(2); }, {"label 2"}));
  EXPECT_FALSE(scores.grad().defined());
  f(0);
  EXPECT_TRUE(raises([&] { f(2); }, {"label 2"}));
  f(0);
  EXPECT_TRUE(holds(scores.grad(), {-1, 1}));
}

}  // namespace
}  // namespace tandem::test
