#include "nn/optim/optimizer.h"

#include <cmath>

#include "tests/ops/expect.h"

namespace tandem::optim {
namespace {

using test::fails_with;
using test::holds;

Tensor start() {
  return tensor({1, -2, 0.5}, {3}, {DType::kFloat64}).requires_grad_();
}

void descend(Optimizer& optimizer, const Tensor& x) {
  optimizer.zero_grad();
  (x.sin() * x).sum().backward();
  optimizer.step();
}

// `expected` is what torch.optim gives after five calls of descend().
template <class O, class Options>
void expect_pytorch(const Options& options,
                    const std::vector<double>& expected) {
  for (bool compiled : {false, true}) {
    const Tensor x = start();
    O optimizer({x}, options);
    auto compiled_descend = compile(descend);
    for (int step = 0; step < 5; ++step) {
      compiled ? compiled_descend(optimizer, x) : descend(optimizer, x);
      // With no gradient, a step must not decay, coast or count.
      optimizer.zero_grad();
      optimizer.step();
    }
    EXPECT_TRUE(holds(x, expected, 1e-11)) << "compiled: " << compiled;
  }
}

TEST(SGD, FollowsPyTorch) {
  expect_pytorch<SGD>(SGDOptions{.lr = 0.1},
                      {0.4095542533611, -1.935283920221, 0.1726899386738});
  expect_pytorch<SGD>(
      SGDOptions{.lr = 0.1, .momentum = 0.9, .weight_decay = 0.05},
      {-0.4166261237314, -1.601406690495, -0.2785038390056});
}

TEST(Adam, FollowsPyTorch) {
  expect_pytorch<Adam>(AdamOptions{},
                       {0.9950000766643, -1.994988089483, 0.4950007241368});
  expect_pytorch<Adam>(
      AdamOptions{
          .lr = 0.1, .betas = {0.5, 0.9}, .eps = 1e-3, .weight_decay = 0.05},
      {0.5134216052497, -1.45583521181, 0.06654004681517});
}

TEST(Optimizer, TheOthersFollowPyTorch) {
  expect_pytorch<SGD>(SGDOptions{.lr = 0.1, .momentum = 0.9, .nesterov = true},
                      {-0.3542800349578, -1.665946894897, -0.2018488057346});
  expect_pytorch<AdamW>(AdamWOptions{.lr = 0.1},
                        {0.4991139568656, -1.526734565042, 0.0238575356161});
  expect_pytorch<RMSprop>(RMSpropOptions{},
                          {0.6840958260073, -1.575146181035, 0.2174847729725});
  expect_pytorch<RMSprop>(RMSpropOptions{0.01, 0.9, 1e-3, 0.05, 0.5, true},
                          {0.7986177302841, -1.763028647896, 0.3079224491949});
}

TEST(Optimizer, GroupsHaveRatesAndDecaysOfTheirOwn) {
  const Tensors x = {start(), start(), start()};
  SGD sgd({x[0]}, {.lr = 0.5, .weight_decay = 1});
  sgd.add_param_group({.params = {x[1]}, .lr = 0.25});
  sgd.add_param_group({.params = {x[2]}, .weight_decay = 0});
  cat(x).sum().backward();
  sgd.step();
  EXPECT_TRUE(holds(stack(x).select(1, 0), {0, 0.5, 0.5}));
  EXPECT_TRUE(fails_with("in an earlier group",
                         [&] { sgd.add_param_group({{x[1]}}); }));
  EXPECT_TRUE(fails_with("group 3 is out of range", [&] { sgd.lr(3); }));
}

// The rates of the second of two groups, whose own rate is 12.
template <class Make>
Tensor rates(Make make) {
  SGD sgd({start()});
  sgd.add_param_group({.params = {start()}, .lr = 12});
  auto schedule = make(sgd);
  std::vector<double> seen;
  for (; schedule.steps() < 7; schedule.step()) {
    seen.push_back(sgd.lr(1));
  }
  return tensor(seen, {7});
}

TEST(Schedules, GiveTheirRates) {
  EXPECT_TRUE(holds(rates([](SGD& o) { return StepLR(o, 3, {0.5}); }),
                    {12, 12, 12, 6, 6, 6, 3}));
  EXPECT_TRUE(holds(rates([](SGD& o) { return LinearLR(o); }),
                    {4, 5.6, 7.2, 8.8, 10.4, 12, 12}, 1e-14));
  EXPECT_TRUE(
      holds(rates([](SGD& o) { return WarmupCosineLR(o, 2, 5, {0.5}); }),
            {6, 12, 12, 10.5, 7.5, 6, 6}, 1e-14));
  EXPECT_TRUE(fails_with("step 2 would multiply", [] {
    rates(
        [](SGD& o) { return LambdaLR(o, [](int64_t i) { return 1.0 - i; }); });
  }));
}

TEST(Clipping, ScalesAllGradientsTogetherWithNoBreak) {
  const Tensors x = {zeros({1}), zeros({2}), zeros({1})};
  x[0].set_grad(tensor({3}, {1}));
  x[1].set_grad(tensor({0, -4}, {2}));
  auto clip = compile(
      [&](double limit) { return nn::utils::clip_grad_norm_(x, limit); });
  EXPECT_TRUE(holds(clip(6), {5}));
  EXPECT_TRUE(holds(clip(2.5), {5}));
  EXPECT_EQ(clip.stats().graph_breaks, 0);
  nn::utils::clip_grad_value_(x, 1.75);
  EXPECT_TRUE(holds(cat({x[0].grad(), x[1].grad()}), {1.5, 0, -1.75}, 1e-6));
  EXPECT_FALSE(x[2].grad().defined());
}

TEST(MovingAverage, MovesParametersAndCopiesBuffers) {
  nn::BatchNorm1d average(1), model(1);
  nn::init::constant_(model.weight, 5);
  model.running_mean.fill_(3);
  update_moving_average(average, model, 0.75);
  EXPECT_TRUE(holds(cat({average.weight, average.running_mean}), {2, 3}));
  EXPECT_TRUE(fails_with("differ at bias", [&] {
    update_moving_average(average, nn::BatchNorm1d(2), 0);
  }));
}

TEST(SGD, AZeroGradientStillDecays) {
  const Tensor x = start();
  x.set_grad(zeros_like(x));
  SGD({x}, {.lr = 1, .weight_decay = 0.5}).step();
  EXPECT_TRUE(holds(x, {0.5, -1, 0.25}));
}

TEST(SGD, MomentumDoesNotWriteToTheGradient) {
  const Tensor x = start();
  x.set_grad(ones_like(x));
  SGD sgd({x}, {.lr = 1, .momentum = 0.5});
  sgd.step();
  sgd.set_lr(2);
  sgd.step();
  EXPECT_TRUE(holds(x.grad(), {1, 1, 1}));
  EXPECT_TRUE(holds(x, {1 - 4, -2 - 4, 0.5 - 4}));
}

// Only a first step moves by exactly the learning rate.
TEST(Adam, CountsStepsForEachParameter) {
  const Tensor early = start();
  const Tensor late = start();
  Adam adam({early, late}, {.lr = 0.25, .eps = 0});
  descend(adam, early);
  descend(adam, early);
  descend(adam, late);
  EXPECT_FALSE(early.grad().defined());
  EXPECT_TRUE(holds(late, {0.75, -1.75, 0.25}, 1e-12));
}

TEST(Optimizer, BackwardAfterAStepOnASavedWeightFails) {
  const Tensor x = start();
  const Tensor stale = x.square().sum();
  SGD sgd({x});
  descend(sgd, x);
  EXPECT_THROW(stale.backward(), Error);
}

TEST(Optimizer, RefusesBadArguments) {
  const Tensor x = start();
  EXPECT_TRUE(fails_with("SGD: the list of parameters is empty",
                         [] { return SGD(Tensors{}); }));
  EXPECT_TRUE(fails_with("SGD: parameter 1 is not a leaf",
                         [&] { return SGD({x, x * 2}); }));
  EXPECT_TRUE(fails_with("SGD: momentum must be",
                         [&] { return SGD({x}, {.momentum = -1}); }));
  EXPECT_TRUE(fails_with("Adam: betas must be",
                         [&] { return Adam({x}, {.betas = {0.9, 1}}); }));
  EXPECT_TRUE(
      fails_with("Adam: lr must be finite", [&] { Adam({x}).set_lr(NAN); }));
}

}  // namespace
}  // namespace tandem::optim
