// A state brings its options with it, and may be PyTorch's. The files that
// PyTorch itself writes are in tests/pytorch/layers.
#include <functional>

#include "nn/optim/adam_variants.h"
#include "nn/optim/optimizer.h"
#include "tests/ops/expect.h"

namespace tandem::optim {
namespace {

using test::fails_with;
using test::holds;

Tensor initial_weight() {
  return ones({1}, {DType::kFloat64}).requires_grad_();
}

void train(Optimizer& optimizer, LRScheduler* schedule = nullptr) {
  for (int i = 0; i < 10; ++i) {
    optimizer.zero_grad();
    (optimizer.parameters()[0] - 3).square().sum().backward();
    optimizer.step();
    if (schedule != nullptr) {
      schedule->step();
    }
  }
}

template <class O, class Options>
void expect_options_resume(const Options& options) {
  const Tensor whole = initial_weight(), halves = initial_weight();
  O unbroken({whole}, options), first({halves}, options), second({halves});
  train(unbroken);
  train(unbroken);
  train(first);
  second.load_state_dict(first.state_dict());
  train(second);
  EXPECT_TRUE(holds(halves, {whole.item<double>()}));
}

TEST(Resuming, AnOptimizerTakesTheStoredOptions) {
  expect_options_resume<SGD>(SGDOptions{0.01, 0.5, 0.1, true});
  expect_options_resume<Adam>(AdamOptions{0.1, {0.5, 0.6}, 0.1, 0.2, true});
  expect_options_resume<AdamW>(AdamWOptions{0.1, {0.5, 0.9}, 0.1, 0.2});
  expect_options_resume<RMSprop>(RMSpropOptions{0.1, 0.5, 0.1, 0.2, 0.3, true});
  expect_options_resume<Adagrad>(AdagradOptions{0.1, 0.2, 0.3, 0.4, 0.5});
  expect_options_resume<Adamax>(AdamaxOptions{0.1, {0.5, 0.6}, 0.1, 0.2, true});
  expect_options_resume<NAdam>(
      NAdamOptions{0.1, {0.99, 0.6}, 0.1, 0.2, 0.3, true});
  expect_options_resume<RAdam>(RAdamOptions{0.1, {0.5, 0.9}, 0.1, 0.2, true});
  expect_options_resume<Adadelta>(AdadeltaOptions{0.5, 0.8, 1e-2, 0.1});
}

// `make` takes two different sets of options, by its second argument.
void expect_schedule_resumes(
    const std::function<LRScheduler(SGD&, int)>& make) {
  const Tensor whole = initial_weight(), halves = initial_weight();
  SGD unbroken({whole}, {0.1}), first({halves}, {0.1}), second({halves});
  LRScheduler a = make(unbroken, 1), b = make(first, 1), c = make(second, 2);
  train(unbroken, &a);
  train(unbroken, &a);
  train(first, &b);
  second.load_state_dict(first.state_dict());
  c.load_state_dict(b.state_dict());
  train(second, &c);
  EXPECT_EQ(second.lr(), unbroken.lr());
  EXPECT_TRUE(holds(halves, {whole.item<double>()}));
}

TEST(Resuming, AScheduleTakesTheStoredOptions) {
  expect_schedule_resumes(
      [](SGD& o, int n) { return StepLR(o, 3 * n, {0.5 / n}); });
  expect_schedule_resumes(
      [](SGD& o, int n) { return MultiStepLR(o, {11 + n, 15}); });
  expect_schedule_resumes(
      [](SGD& o, int n) { return ConstantLR(o, {0.5 / n, 11 + n}); });
  expect_schedule_resumes(
      [](SGD& o, int n) { return WarmupCosineLR(o, 12 * n, 30 * n); });
  expect_schedule_resumes(
      [](SGD& o, int n) { return CosineAnnealingLR(o, 30 * n, {0.01 * n}); });
  expect_schedule_resumes([](SGD& o, int n) {
    return OneCycleLR(o, 0.1 * n, 20 * n,
                      {.anneal_strategy = static_cast<AnnealStrategy>(n % 2),
                       .three_phase = n == 2});
  });
  expect_schedule_resumes([](SGD& o, int n) {
    return SequentialLR(
        o, {LinearLR(o, {0.1 * n, 1, 12 * n}), ExponentialLR(o, 0.9 / n)},
        {13 * n});
  });
}

TEST(Resuming, PlateauAndScalerTakeTheStoredOptions) {
  SGD sgd({initial_weight()}, {.lr = 8});
  ReduceLROnPlateau plateau(sgd);
  plateau.load_state_dict(ReduceLROnPlateau(sgd, {PlateauMode::kMax, 0.5, 0, 2,
                                                  ThresholdMode::kAbs})
                              .state_dict());
  for (const double metric : {10, 13, 14}) {
    plateau.step(metric);
  }
  EXPECT_EQ(sgd.lr(), 4);

  GradScaler scaler;
  scaler.load_state_dict(GradScaler({2, 3, 0.5, 1}).state_dict());
  scaler.step(sgd);
  scaler.update();
  EXPECT_EQ(scaler.get_scale(), 6);
}

TEST(Resuming, PyTorchsSGDCountsNoStepsAndLeavesIdleParametersOut) {
  const Tensor idle = initial_weight(), x = initial_weight();
  SGD sgd({idle, x});
  StateDict state{{"state.1.momentum_buffer", full({1}, 4.0)}};
  for (const auto& [key, value] : {std::pair("lr", 0.25),
                                   {"momentum", 0.5},
                                   {"dampening", 0},
                                   {"maximize", 0},
                                   {"foreach", 1},
                                   {"params.0", 0},
                                   {"params.1", 1}}) {
    state[std::string("param_groups.0.") + key] = tensor(value);
  }
  sgd.load_state_dict(state);
  (idle + x).sum().backward();
  sgd.step();
  EXPECT_TRUE(holds(cat({idle, x}), {0.75, 0.25}));

  const auto refuses = [&](const std::string& key, const char* cause) {
    StateDict bad = state;
    bad[key] = tensor(1.0);
    return fails_with(cause, [&] { sgd.load_state_dict(bad); });
  };
  EXPECT_TRUE(refuses("param_groups.0.trust", "param_groups.0.trust = 1"));
  EXPECT_TRUE(refuses("param_groups.0.params.2", "has 3 parameters"));
  EXPECT_TRUE(refuses("param_groups.1.lr", "more groups"));
  EXPECT_TRUE(refuses("state.2.momentum_buffer", "unexpected: state.2"));
  EXPECT_TRUE(fails_with("missing", [&] { sgd.load_state_dict({}); }));
  EXPECT_TRUE(fails_with("step_size = 3", [&] {
    ExponentialLR(sgd, 0.5).load_state_dict(StepLR(sgd, 3).state_dict());
  }));
}

}  // namespace
}  // namespace tandem::optim
