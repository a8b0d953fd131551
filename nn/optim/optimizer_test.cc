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
