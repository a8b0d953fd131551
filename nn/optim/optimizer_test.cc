#include "nn/optim/optimizer.h"

#include <gmock/gmock.h>

#include <cmath>
#include <functional>

#include "nn/io/test_warnings.h"
#include "nn/optim/adam_variants.h"
#include "nn/optim/lbfgs.h"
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

TEST(Optimizer, IsMadeWithGroups) {
  const Tensor a = start(), b = start();
  SGD optimizer({{.params = {a}, .lr = 0.5}, {.params = {b}}}, {.lr = 2});
  (a + b).sum().backward();
  optimizer.step();
  EXPECT_TRUE(holds(a, {0.5, -2.5, 0}));
  EXPECT_TRUE(holds(b, {-1, -4, -1.5}));
  EXPECT_EQ(
      AdamW({{.params = {a, b}, .weight_decay = 0}}).option("weight_decay"), 0);
  EXPECT_EQ(Adam({a, b}).group_count(), 1);
  EXPECT_TRUE(fails_with("in an earlier group", [&] {
    Adam(std::vector<ParamGroup>{{{a}}, {{a}}}).step();
  }));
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

TEST(Optimizer, MaximizeAndDampeningFollowPyTorch) {
  expect_pytorch<SGD>(
      SGDOptions{
          .lr = 0.1, .momentum = 0.9, .dampening = 0.5, .maximize = true},
      {2.0977286749829, -2.0444953890034, 1.4172913703355});
  expect_pytorch<Adam>(AdamOptions{.lr = 0.1, .maximize = true},
                       {1.4989779127396, -1.9878967202538, 1.0021529082815});
}

TEST(AdamVariants, FollowPyTorch) {
  expect_pytorch<Adamax>(AdamaxOptions{.lr = 0.1, .weight_decay = 0.1},
                         {0.5237410227425, -1.6053373515874, 0.0931108643148});
  expect_pytorch<NAdam>(
      NAdamOptions{
          .lr = 0.1, .weight_decay = 0.1, .decoupled_weight_decay = true},
      {0.5697921264096, -1.3990584118226, 0.1422656411893});
  expect_pytorch<RAdam>(RAdamOptions{.lr = 0.1, .weight_decay = 0.1},
                        {0.3236649421667, -1.8206206304947, 0.1037986742569});
}

TEST(LBFGS, FindsTheMinimumOfRosenbrocksFunction) {
  for (const auto search : {LineSearch::kNone, LineSearch::kStrongWolfe}) {
    const Tensor x = tensor({-1.2, 1}, {2}, {DType::kFloat64}).requires_grad_();
    LBFGS optimizer({x}, {.max_iter = 200, .line_search_fn = search});
    const Tensor first = optimizer.step([&] {
      optimizer.zero_grad();
      Tensor loss = 100 * (x[1] - x[0].square()).square() + (1 - x[0]).square();
      loss.backward();
      return loss;
    });
    EXPECT_TRUE(holds(first, {24.2}, 1e-12));
    EXPECT_TRUE(holds(x, {1, 1}, 1e-4));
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

TEST(Optimizer, EachKindAndVariantFollowsPyTorch) {
  expect_pytorch<Adagrad>(AdagradOptions{0.1, 0.2, 0.3, 0.4},
                          {0.7593540678029, -1.764445543484, 0.2881355981289});
  expect_pytorch<Adadelta>(AdadeltaOptions{0.5, 0.8, 1e-2, 0.1},
                           {0.4521022799551, -1.279849295208, 0.0849023160964});
  expect_pytorch<Adam>(
      AdamOptions{.lr = 0.2, .betas = {0.5, 0.5}, .amsgrad = true},
      {0.121729945702, -1.058410673026, -0.07294682990215});
  expect_pytorch<SGD>(SGDOptions{.lr = 0.1, .momentum = 0.9, .nesterov = true},
                      {-0.3542800349578, -1.665946894897, -0.2018488057346});
  expect_pytorch<AdamW>(AdamWOptions{.lr = 0.1},
                        {0.4991139568656, -1.526734565042, 0.0238575356161});
  expect_pytorch<RMSprop>(RMSpropOptions{},
                          {0.6840958260073, -1.575146181035, 0.2174847729725});
  expect_pytorch<RMSprop>(RMSpropOptions{0.01, 0.9, 1e-3, 0.05, 0.5, true},
                          {0.7986177302841, -1.763028647896, 0.3079224491949});
}

// What a caller of an update function keeps.
struct Lists {
  Tensors params{start()}, grads = Tensors(1), a = grads, b = a, c = a;
  std::vector<int64_t> steps{0};
};

// `expected` is what PyTorch's function of that name gives in five steps.
void expect_function(const std::function<void(Lists&)>& update,
                     const std::vector<double>& expected) {
  for (bool compiled : {false, true}) {
    Lists l;
    const auto step = [&] {
      l.grads = grad({(l.params[0].sin() * l.params[0]).sum()}, l.params);
      update(l);
      l.grads = Tensors(1);  // Now it must not decay, coast or count.
      update(l);
    };
    auto compiled_step = compile(step);
    for (int i = 0; i < 5; ++i) {
      compiled ? compiled_step() : step();
    }
    EXPECT_TRUE(holds(l.params[0], expected, 1e-11))
        << "compiled: " << compiled;
  }
}

TEST(UpdateFunctions, FollowPyTorch) {
  expect_function(
      [](Lists& l) { sgd(l.params, l.grads, l.a, {0.05, 0.8, 0.1, true}); },
      {0.1330352586514, -1.690048872021, 0.02088234382587});
  expect_function(
      [](Lists& l) {
        adam(l.params, l.grads, l.a, l.b, l.c, l.steps,
             {0.1, {0.6, 0.7}, 1e-3, 0.2, true});
      },
      {0.5063019365368, -1.49861843596, 0.05762740700039});
  expect_function(
      [](Lists& l) {
        adamw(l.params, l.grads, l.a, l.b, {}, l.steps,
              {0.1, {0.6, 0.7}, 1e-3, 0.2});
      },
      {0.4294095442698, -1.347599467369, 0.01096887629515});
  expect_function(
      [](Lists& l) {
        rmsprop(l.params, l.grads, l.a, l.b, l.c, l.steps,
                {0.02, 0.8, 1e-3, 0.1, 0.4, true});
      },
      {0.6944417440243, -1.646517818901, 0.2196230522401});
  expect_function(
      [](Lists& l) {
        adagrad(l.params, l.grads, l.a, l.steps, {0.2, 0.3, 0.1, 0, 1e-3});
      },
      {0.5491251744835, -1.433940785666, 0.1223160977718});
  expect_function(
      [](Lists& l) {
        adadelta(l.params, l.grads, l.a, l.b, l.steps, {0.7, 0.6, 1e-2, 0.2});
      },
      {0.4013778054807, -1.209750729683, 0.05020647613772});
}

TEST(UpdateFunctions, RefuseListsThatDoNotFit) {
  Lists l;
  EXPECT_TRUE(fails_with("sgd: there are 1 params but 0 grads",
                         [&] { sgd(l.params, {}, {}); }));
  l.grads = {ones_like(l.params[0])};
  EXPECT_TRUE(fails_with("1 params but 0 max_exp_avg_sqs", [&] {
    adam(l.params, l.grads, l.a, l.b, {}, l.steps, {.amsgrad = true});
  }));
  EXPECT_TRUE(fails_with("1 params but 0 state_steps",
                         [&] { adagrad(l.params, l.grads, l.a, {}); }));
  l.steps = {-1};
  EXPECT_TRUE(fails_with("state_steps[0] must not be negative, but is -1",
                         [&] { adagrad(l.params, l.grads, l.a, l.steps); }));
  EXPECT_TRUE(holds(l.params[0], {1, -2, 0.5}));
}

// After each step, the second of two groups gets new values for `keys`.
// `expected` is the first element of each group's parameter in torch.optim.
template <class O, class Options>
void expect_options_change(const Options& options,
                           const std::vector<const char*>& keys,
                           const std::vector<double>& expected) {
  const Tensor x = start(), y = start();
  O optimizer({x}, options), resumed({start()});
  optimizer.add_param_group({{y}});
  resumed.add_param_group({{start()}});
  auto step = compile([&] {
    optimizer.zero_grad();
    (x.sin() * x + y.sin() * y).sum().backward();
    optimizer.step();
  });
  for (int i = 0; i < 6; ++i) {
    step();
    for (const char* key : keys) {
      optimizer.set_option(1, key, 0.8 / (i + 2));
    }
  }
  EXPECT_TRUE(holds(stack({x[0], y[0]}), expected, 1e-11));
  EXPECT_LE(step.stats().compilations, 2);  // The first step makes the state.
  resumed.load_state_dict(optimizer.state_dict());
  for (const char* key : keys) {
    EXPECT_EQ(resumed.option(key, 1), 0.8 / 7) << key;
  }
}

TEST(Optimizer, OptionsChangeBetweenStepsWithNoNewPlan) {
  const std::vector adams{"betas.0", "betas.1", "eps", "weight_decay"};
  expect_options_change<SGD>(SGDOptions{0.1, 0.9, 0.1},
                             {"momentum", "weight_decay"},
                             {-0.6237203728632, 0.167378527323});
  expect_options_change<Adam>(AdamOptions{.lr = 0.1, .weight_decay = 0.1},
                              adams, {0.4067146402048, 0.4838290947763});
  expect_options_change<AdamW>(AdamWOptions{.lr = 0.1}, adams,
                               {0.4019275238019, 0.4064253796237});
  expect_options_change<RMSprop>(RMSpropOptions{.momentum = 0.5},
                                 {"alpha", "eps", "momentum"},
                                 {0.3999799578168, 0.7942903682298});
  expect_options_change<Adagrad>(AdagradOptions{}, {"lr", "lr_decay", "eps"},
                                 {0.9636512824211, 0.6177749101329});
  expect_options_change<Adadelta>(AdadeltaOptions{}, {"rho", "eps"},
                                  {0.9801738729601, 0.1801858677455});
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

// From 1, with these gradients, in both modes. `expected` is torch.optim's.
template <class O, class Options>
void expect_end(size_t copies, const Options& options,
                const std::vector<double>& gradients, double expected) {
  for (bool compiled : {false, true}) {
    const Tensor x = ones({1}).requires_grad_();
    O optimizer(Tensors(copies, x), options);
    auto step = compile([&] { optimizer.step(); });
    for (const double gradient : gradients) {
      x.set_grad(full({1}, gradient));
      compiled ? step() : optimizer.step();
      optimizer.load_state_dict(optimizer.state_dict());
    }
    EXPECT_TRUE(holds(x, {expected}, 5e-6)) << "compiled: " << compiled;
  }
}

TEST(Optimizer, AParameterListedTwiceHasOneState) {
  const std::vector<double> g{1, -2, 0.5};
  expect_end<SGD>(2, SGDOptions{.lr = 0.1, .momentum = 0.9}, g, 1.57529);
  expect_end<SGD>(2, SGDOptions{0.1, 0.9, 0.1, true}, g, 1.4454906);
  expect_end<Adam>(2, AdamOptions{.lr = 0.1}, g, 0.889532);
  expect_end<AdamW>(2, AdamWOptions{.lr = 0.1}, g, 0.8843135);
  expect_end<RMSprop>(
      2, RMSpropOptions{.lr = 0.1, .momentum = 0.5, .centered = true}, g,
      -0.1103958);
  const Tensor x = start();
  EXPECT_THAT(
      test::warnings_of([&] { SGD({x, start(), x}); }),
      testing::HasSubstr("SGD: group 0 has duplicate parameters: 0 and 2"));
  EXPECT_EQ(test::warnings_of([&] { SGD({x, start()}); }), "");
}

TEST(Optimizer, SurvivesHugeGradients) {
  const RMSpropOptions centered{.lr = 0.1, .momentum = 0.5, .centered = true};
  expect_end<Adam>(1, AdamOptions{.lr = 0.1}, {1, 1e20, 1, 1}, 0.7209459);
  expect_end<Adam>(1, AdamOptions{.lr = 0.1}, {1e20, -1e20, 1, 1}, 0.9126642);
  expect_end<RMSprop>(1, RMSpropOptions{.lr = 0.1}, {1, 1e20, 1, 1}, -1);
  expect_end<RMSprop>(1, centered, {1, 1e20, 1, 1}, -2.6432621);
  // Here the average does overflow.
  expect_end<Adam>(1, AdamOptions{.lr = 0.1}, {1, 1e25, 1, 1}, 0.9);
  expect_end<RMSprop>(1, centered, {1, 1e25, 1, 1}, -0.8844458);
}

// In float16, eps and the square of this gradient are both zero.
template <class O, class Options>
void expect_halves_follow_float64(const Options& options) {
  for (const DType half : {DType::kFloat16, DType::kBFloat16}) {
    const Tensor x = zeros({2}, {half}).requires_grad_();
    const Tensor exact = zeros({2}, {DType::kFloat64}).requires_grad_();
    x.set_grad(tensor({0, 0x1p-14}, {2}, {half}));
    exact.set_grad(x.grad().to(DType::kFloat64));
    O optimizer({x, exact}, options);
    auto step = compile([&] { optimizer.step(); });
    optimizer.step();
    optimizer.load_state_dict(optimizer.state_dict());
    step();
    EXPECT_EQ(x[0].item<double>(), 0);
    EXPECT_NEAR(x[1].item<double>() / exact[1].item<double>(), 1, 0.01);
  }
}

TEST(Optimizer, ComputesInFloat32ForAHalfParameter) {
  expect_halves_follow_float64<Adam>(AdamOptions{});
  expect_halves_follow_float64<AdamW>(AdamWOptions{});
  expect_halves_follow_float64<RMSprop>(RMSpropOptions{.centered = true});
  expect_halves_follow_float64<Adagrad>(AdagradOptions{});
  expect_halves_follow_float64<Adadelta>(AdadeltaOptions{.eps = 1e-8});
  expect_halves_follow_float64<SGD>(SGDOptions{.lr = 1, .momentum = 0.9});
}

TEST(Optimizer, AnUpdateIsOneKernel) {
  const Tensor x = ones({100}).requires_grad_();
  x.set_grad(ones({100}));
  const auto launches = [](Optimizer&& optimizer) {
    optimizer.step();
    auto step = compile([&] { optimizer.step(); });
    step();
    return step.stats().kernel_launches;
  };
  EXPECT_EQ(launches(SGD({x}, {.momentum = 0.9})), 1);
  EXPECT_EQ(launches(AdamW({x})), 1);
  EXPECT_EQ(launches(RMSprop({x}, {.momentum = 0.9, .centered = true})), 1);
  const Tensor half = ones({100}, {DType::kBFloat16}).requires_grad_();
  half.set_grad(ones_like(half));
  EXPECT_EQ(launches(AdamW({half})), 1);
}

TEST(Clipping, ByANormThatOtherTensorsGoInto) {
  const Tensor total =
      nn::utils::get_total_norm({full({1}, 3.0), zeros({0}), full({4}, 2.0)});
  EXPECT_TRUE(holds(total, {5}, 1e-6));
  const Tensor weight = zeros({1});
  weight.set_grad(full({1}, 3.0));
  nn::utils::clip_grads_with_norm_({weight}, 10, total);
  EXPECT_TRUE(holds(weight.grad(), {3}));
  nn::utils::clip_grads_with_norm_({weight}, 1, total);
  EXPECT_TRUE(holds(weight.grad(), {0.6}, 1e-6));
}

// As in PyTorch, the norm of several such numbers overflows.
TEST(Clipping, OfHugeGradients) {
  const Tensor one = zeros({1}), two = zeros({2});
  one.set_grad(full({1}, -1e20));
  two.set_grad(full({2}, 1e20));
  EXPECT_TRUE(holds(nn::utils::clip_grad_norm_({one}, 1), {1e20}, 1e-6));
  EXPECT_TRUE(holds(one.grad(), {-1}, 1e-6));
  EXPECT_TRUE(holds(nn::utils::clip_grad_norm_({two}, 1), {INFINITY}));
  EXPECT_TRUE(holds(two.grad(), {0, 0}));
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
  EXPECT_TRUE(fails_with("Adam: betas must be at least 0 and below 1, but is 1",
                         [&] { Adam({x}).set_option("betas.1", 1); }));
  EXPECT_TRUE(fails_with("SGD has no option \"eps\", but only lr, momentum,",
                         [&] { SGD({x}).set_option("eps", 1); }));
  EXPECT_TRUE(
      fails_with("Adam: lr must be finite", [&] { Adam({x}).set_lr(NAN); }));
}

}  // namespace
}  // namespace tandem::optim
