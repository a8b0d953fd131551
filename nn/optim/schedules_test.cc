// The expected rates are those of torch.optim.lr_scheduler.
#include "nn/optim/schedules.h"

#include <gmock/gmock.h>

#include <tuple>
#include <vector>

#include "nn/io/test_warnings.h"
#include "tests/ops/expect.h"

namespace tandem::optim {
namespace {

using test::fails_with;
using test::holds;

Tensor first_weight() { return ones({1}).requires_grad_(); }

// The rates of the second of two groups, whose own rate is 12.
template <class Make>
Tensor rates(Make make) {
  SGD sgd({first_weight()});
  sgd.add_param_group({.params = {first_weight()}, .lr = 12});
  auto schedule = make(sgd);
  sgd.step();
  std::vector<double> seen;
  for (; schedule.steps() < 7; schedule.step()) {
    seen.push_back(sgd.lr(1));
  }
  return tensor(seen, {7});
}

TEST(Schedules, PolynomialRestartingAndCyclic) {
  EXPECT_TRUE(holds(rates([](SGD& o) { return PolynomialLR(o, {4, 2}); }),
                    {12, 6.75, 3, 0.75, 0, 0, 0}, 1e-12));
  EXPECT_TRUE(holds(
      rates([](SGD& o) { return CosineAnnealingWarmRestarts(o, 1, {3, 4}); }),
      {12, 12, 10, 6, 12, 8 + 4 * std::cos(M_PI / 9),
       8 + 4 * std::cos(2 * M_PI / 9)},
      1e-12));
  EXPECT_TRUE(holds(rates([](SGD& o) {
                      return CyclicLR(o, 1, 5,
                                      {2, {}, CyclicMode::kTriangular2});
                    }),
                    {1, 3, 5, 3, 1, 2, 3}, 1e-12));
}

TEST(Schedules, OneMadeAfterSetLrStartsFromTheInitialRate) {
  SGD optimizer({ones({1}, {.requires_grad = true})}, {.lr = 1});
  const auto half = [](int64_t) { return 0.5; };
  const LambdaLR first(optimizer, half);
  optimizer.set_lr(0.01);
  EXPECT_EQ(first.get_last_lr(), std::vector{0.5});
  const LambdaLR second(optimizer, half);
  EXPECT_DOUBLE_EQ(optimizer.lr(), 0.5);
}

TEST(Schedules, FollowAnOptimizerThatMoves) {
  struct Trainer {
    SGD sgd{{first_weight()}, {.lr = 1}};
    ExponentialLR decay{sgd, 0.5};
    ReduceLROnPlateau plateau{sgd, {.factor = 0.25, .patience = 0}};
  };
  std::vector<Trainer> trainers(1);
  trainers.resize(9);
  std::swap(trainers[0], trainers[8]);
  Trainer& trainer = trainers[8];
  trainer.sgd.step();
  trainer.decay.step();
  trainer.plateau.step(1);
  trainer.plateau.step(2);
  EXPECT_EQ(trainer.sgd.lr(), 0.125);
  EXPECT_EQ(trainers[0].sgd.lr(), 1);
  trainer.sgd = SGD({first_weight()});
  EXPECT_TRUE(fails_with("or replaced", [&] { trainer.decay.step(); }));
}

TEST(Schedules, OverNoStepsStayAtTheirFirstFactor) {
  const std::vector<double> quarter(7, 3);
  EXPECT_TRUE(
      holds(rates([](SGD& o) { return LinearLR(o, {0.25, 1, 0}); }), quarter));
  EXPECT_TRUE(
      holds(rates([](SGD& o) { return ConstantLR(o, {0.25, 0}); }), quarter));
}

TEST(Schedules, StepLinearAndWarmupCosineGiveTheirRates) {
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

TEST(Schedules, MultiStepCosineSequentialAndOneCycleGiveTheirRates) {
  EXPECT_TRUE(
      holds(rates([](SGD& o) { return MultiStepLR(o, {4, 1, 4}, {0.5}); }),
            {12, 6, 6, 6, 1.5, 1.5, 1.5}));
  EXPECT_TRUE(holds(rates([](SGD& o) { return CosineAnnealingLR(o, 3, {4}); }),
                    {12, 10, 6, 4, 6, 10, 12}, 1e-14));
  EXPECT_TRUE(holds(rates([](SGD& o) {
                      return SequentialLR(
                          o, {ConstantLR(o, {0.25}), ExponentialLR(o, 0.5)},
                          {3});
                    }),
                    {3, 3, 3, 12, 6, 3, 1.5}));
  EXPECT_TRUE(holds(rates([](SGD& o) {
                      return OneCycleLR(
                          o, 8, 7,
                          {.pct_start = 3.0 / 7,
                           .anneal_strategy = AnnealStrategy::kLinear,
                           .div_factor = 2,
                           .final_div_factor = 4});
                    }),
                    {4, 6, 8, 6.25, 4.5, 2.75, 1}, 1e-14));
  EXPECT_TRUE(fails_with("step 6 is past its total_steps of 5", [] {
    rates([](SGD& o) { return OneCycleLR(o, 1, 5); });
  }));
  EXPECT_TRUE(fails_with("one milestone fewer", [] {
    rates([](SGD& o) { return SequentialLR(o, {LinearLR(o)}, {3}); });
  }));
}

TEST(Schedules, OneCycleTurnsMomentumOn) {
  const Tensor x = first_weight();
  SGD sgd({x});
  const OneCycleLR schedule(
      sgd, 25, 10);  // It starts at a rate of 1, with a momentum of 0.95.
  EXPECT_EQ(schedule.get_last_lr(), std::vector{1.0});
  EXPECT_TRUE(fails_with("max_lr -1", [&] { OneCycleLR(sgd, -1, 10); }));
  x.set_grad(ones({1}));
  sgd.step();
  sgd.step();
  EXPECT_TRUE(holds(x, {1 - 1 - 1.95}, 1e-6));
  Adagrad adagrad({x});
  EXPECT_TRUE(fails_with("Adagrad has no momentum",
                         [&] { OneCycleLR(adagrad, 1, 10); }));
}

TEST(Schedules, PlateauWaitsCoolsDownAndResumes) {
  SGD sgd({first_weight()}, {.lr = 8});
  const ReduceLROnPlateauOptions options{
      .factor = 0.5, .patience = 1, .cooldown = 1, .min_lr = 3};
  StateDict state = ReduceLROnPlateau(sgd, options).state_dict();
  std::vector<double> seen;
  for (const double metric : {5, 6, 4, 4, 4, 4, 4, 4}) {
    ReduceLROnPlateau schedule(sgd, options);
    schedule.load_state_dict(state);
    schedule.step(metric);
    state = schedule.state_dict();
    seen.push_back(sgd.lr());
  }
  EXPECT_EQ(seen, (std::vector<double>{8, 8, 8, 8, 4, 4, 4, 3}));
}

enum Kind { kStep, kLinear, kLambda, kCosine };

LRScheduler make(Kind kind, Optimizer& optimizer) {
  switch (kind) {
    case kStep:
      return StepLR(optimizer, 2, {0.5});
    case kLinear:
      return LinearLR(optimizer, {0.25, 0.75, 3});
    case kLambda:
      return LambdaLR(optimizer, [](int64_t i) { return 1.0 / (i + 1); });
    default:
      return WarmupCosineLR(optimizer, 2, 5, {0.5});
  }
}

// The rate of each of `steps` steps.
Tensor follow(SGD& sgd, const std::vector<LRScheduler*>& schedules, int steps) {
  std::vector<double> seen;
  for (int i = 0; i < steps; ++i) {
    seen.push_back(sgd.lr());
    sgd.step();
    for (LRScheduler* schedule : schedules) {
      schedule->step();
    }
  }
  return tensor(seen, {steps});
}

// One schedule is loaded before its optimizer, and one after.
struct Pair {
  Pair(Kind a, Kind b) : first(make(a, sgd)), second(make(b, sgd)) {
    checkpoint.add("a", first);
    checkpoint.add("b", sgd);
    checkpoint.add("c", second);
  }
  Tensor run(int steps) { return follow(sgd, {&first, &second}, steps); }

  SGD sgd{{first_weight()}, {.lr = 12}};
  LRScheduler first, second;
  Checkpoint checkpoint;
};

TEST(Schedules, EveryPairChainsAndResumesAtEveryStep) {
  const std::vector<std::tuple<Kind, Kind, std::vector<double>>> pairs{
      {kStep, kStep, {12, 12, 3, 3, 0.75, 0.75}},
      {kStep, kLinear, {3, 5, 3.5, 4.5, 2.25, 2.25}},
      {kStep, kLambda, {12, 6, 4, 3, 2.4, 2}},
      {kStep, kCosine, {6, 12, 12, 10.5, 7.5, 6}},
      {kLinear, kStep, {3, 5, 3.5, 4.5, 2.25, 2.25}},
      {kLinear, kLinear, {0.75, 2.083333333, 4.083333333, 6.75, 6.75, 6.75}},
      {kLinear, kLambda, {12, 6, 4, 3, 2.4, 2}},
      {kLinear, kCosine, {6, 12, 12, 10.5, 7.5, 6}},
      {kLambda, kStep, {12, 6, 2, 3, 1.2, 2}},
      {kLambda, kLinear, {3, 10, 5.6, 3.857142857, 2.4, 2}},
      {kLambda, kLambda, {12, 6, 4, 3, 2.4, 2}},
      {kLambda, kCosine, {6, 12, 12, 10.5, 7.5, 6}},
      {kCosine, kStep, {6, 12, 6, 10.5, 3.75, 6}},
      {kCosine, kLinear, {1.5, 20, 16.8, 13.5, 7.5, 6}},
      {kCosine, kLambda, {12, 6, 4, 3, 2.4, 2}},
      {kCosine, kCosine, {6, 12, 12, 10.5, 7.5, 6}},
  };
  for (const auto& [a, b, expected] : pairs) {
    const Tensor unbroken = Pair(a, b).run(6);
    EXPECT_TRUE(holds(unbroken, expected, 1e-9)) << a << " and " << b;
    for (int stop = 0; stop < 6; ++stop) {
      Pair before(a, b), after(a, b);
      const Tensor head = before.run(stop);
      after.checkpoint.load_state_dict(before.checkpoint.state_dict());
      EXPECT_TRUE(
          holds(cat({head, after.run(6 - stop)}), unbroken.to_vector<double>()))
          << a << " and " << b << ", stopped at " << stop;
    }
  }
}

TEST(Schedules, AWarmUpRunsWithADecayOrBeforeIt) {
  for (const bool together : {true, false}) {
    SGD sgd({first_weight()}, {.lr = 1});
    LinearLR linear(sgd, {.start_factor = 0.1, .total_iters = 3});
    StepLR stairs(sgd, together ? 4 : 2, {0.5});
    if (together) {
      EXPECT_TRUE(holds(follow(sgd, {&linear, &stairs}, 6),
                        {0.1, 0.4, 0.7, 1, 0.5, 0.5}, 1e-14));
    } else {
      EXPECT_TRUE(holds(follow(sgd, {&linear}, 3), {0.1, 0.4, 0.7}, 1e-14));
      EXPECT_TRUE(holds(follow(sgd, {&stairs}, 4), {1, 1, 0.5, 0.5}, 1e-14));
    }
  }
}

// PyTorch refuses to start at 0.
TEST(Schedules, AWarmUpMayStartAtZero) {
  EXPECT_TRUE(holds(rates([](SGD& o) { return LinearLR(o, {0, 1, 4}); }),
                    {0, 3, 6, 9, 12, 12, 12}, 1e-14));
}

TEST(Schedules, OneMadeAfterAResumeStartsFromTheInitialRate) {
  SGD before({first_weight()}, {.lr = 1}), after({first_weight()}, {.lr = 7});
  LRScheduler old = make(kLambda, before);
  follow(before, {&old}, 3);
  after.load_state_dict(before.state_dict());
  LRScheduler anew = make(kLambda, after);
  follow(after, {&anew}, 4);
  EXPECT_DOUBLE_EQ(after.lr(), 0.2);
}

TEST(Schedules, StepLRReachesALaterGroupAndFollowsSetLr) {
  SGD sgd({first_weight()}, {.lr = 1});
  LRScheduler stairs = make(kStep, sgd);
  follow(sgd, {&stairs}, 1);
  sgd.add_param_group({.params = {first_weight()}, .lr = 0.1});
  follow(sgd, {&stairs}, 1);
  EXPECT_EQ(sgd.lr(0), 0.5);
  EXPECT_EQ(sgd.lr(1), 0.05);

  sgd.set_lr(0, 8);
  SGD other({first_weight()});
  other.add_param_group({{first_weight()}});
  LRScheduler resumed = make(kStep, other);
  resumed.load_state_dict(stairs.state_dict());
  EXPECT_EQ(other.lr(0), 1e-3);  // The rates are the optimizer's to load.
  other.load_state_dict(sgd.state_dict());
  EXPECT_TRUE(holds(follow(other, {&resumed}, 3), {8, 8, 4}));
  EXPECT_EQ(other.lr(1), 0.025);
}

TEST(Schedules, LambdaLRRefusesALaterGroup) {
  SGD sgd({first_weight()});
  LRScheduler schedule = make(kLambda, sgd);
  sgd.add_param_group({{first_weight()}});
  EXPECT_TRUE(fails_with("has 2 groups, but had 1",
                         [&] { follow(sgd, {&schedule}, 1); }));
}

TEST(Schedules, WarnIfTheyStepBeforeTheOptimizer) {
  SGD early({first_weight()}), late({first_weight()});
  EXPECT_THAT(test::warnings_of([&] { make(kStep, early).step(); }),
              testing::HasSubstr("before its optimizer's step()"));
  LRScheduler schedule = make(kStep, late);
  EXPECT_EQ(test::warnings_of([&] { follow(late, {&schedule}, 2); }), "");
}

}  // namespace
}  // namespace tandem::optim
