// recompute() saves memory, and changes nothing else.
#include "benchmarks/gpt.h"
#include "tests/contract/both_modes.h"

namespace tandem::test {
namespace {

TANDEM_IN_BOTH_MODES(Recompute);

using Block = std::function<Tensor(T)>;

Block recomputed(const Block& block) {
  return [block](T x) { return recompute(block, x); };
}

void expect_identical(const Tensors& actual, const Tensors& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    EXPECT_EQ(actual[i].to_vector<double>(), expected[i].to_vector<double>())
        << i;
  }
}

// Where a block is compiled, and where it is recomputed.
enum Arrangement { kWholeStep, kForward, kInsideEachBlock, kAroundEachBlock };

// Three steps with dropout and batch norm. It returns the losses, the whole
// state, and the RNG's.
Tensors train(Wrapper& wrap, Arrangement arrangement, bool recomputes) {
  manual_seed(0);
  const nn::Sequential net(nn::Linear(6, 6), nn::BatchNorm1d(6), nn::GELU(),
                           nn::Dropout(0.3), nn::Linear(6, 6));
  optim::SGD optimizer(net.parameters(), {.lr = 0.1, .momentum = 0.9});
  const auto wrap_if = [&](Arrangement where, const Block& f) {
    return arrangement == where ? Block(wrap(f)) : f;
  };
  Block block = wrap_if(kInsideEachBlock,
                        [&](T x) { return x + net(x) * randn_like(x); });
  block = wrap_if(kAroundEachBlock, recomputes ? recomputed(block) : block);
  const Block loss_of = wrap_if(
      kForward, [&](T x) { return block(block(block(x))).square().mean(); });
  const Block step = wrap_if(kWholeStep, [&](T x) {
    optimizer.zero_grad();
    Tensor loss = loss_of(x);
    loss.backward();
    optimizer.step();
    return loss;
  });
  Tensors results{step(randn({8, 6})), step(randn({8, 6})), step(randn({8, 6})),
                  get_rng_state()};
  for (const auto& [key, value] : net.state_dict()) {
    results.push_back(value);
  }
  return results;
}

TEST_P(Recompute, ChangesNoValueStatisticOrRandomNumber) {
  for (const Arrangement arrangement :
       {kWholeStep, kForward, kInsideEachBlock, kAroundEachBlock}) {
    SCOPED_TRACE(arrangement);
    expect_identical(train(wrap, arrangement, true),
                     train(wrap, arrangement, false));
  }
}

TEST_P(Recompute, RunsTheFunctionAndItsHooksOnce) {
  const Tensor x = leaf({1, 2}), count = constant({0});
  int calls = 0, hooks = 0;
  wrap([&] {
    recompute([&] {
      ++calls;
      const Tensor inner = x * count.add_(2).clone();
      inner.register_hook([&](T) { ++hooks; });
      count.add_(1);
      return inner.square();
    })
        .sum()
        .backward();
  })();
  EXPECT_EQ(calls, 1);
  EXPECT_EQ(hooks, 1);
  EXPECT_TRUE(holds(count, {3}));
  EXPECT_TRUE(holds(x.grad(), {8, 16}));
}

TEST_P(Recompute, NestsAndGivesHigherDerivativesAndRetainedGraphs) {
  const Tensor x = randn({3, 4}, {.requires_grad = true});
  const Block inner = [](T a) {
    const Tensor b = a.exp();
    const Tensor c = b + 1;
    c[0].mul_(b[1]);
    return (c.cumprod(1).tanh() * c.sort().values).softmax(0);
  };
  const auto derive = wrap([&](bool recomputes) {
    const Block once = recomputes ? recomputed(inner) : inner;
    const Block twice = [&](T a) { return once(once(a) * a); };
    const Tensor y = (recomputes ? recomputed(twice) : twice)(x).square().sum();
    const Tensor kept = grad({y}, {x}, {.retain_graph = true})[0];
    const Tensor first = grad({y}, {x}, {.create_graph = true})[0];
    return Tensors{y, kept, first, grad({first.square().sum()}, {x})[0]};
  });
  expect_identical(derive(true), derive(false));
}

TEST_P(Recompute, TakesModulesAndSeveralResults) {
  struct Halves : nn::Module {
    Tensors forward(T x, double scale) const {
      return (x * scale).exp().log().square().chunk(2);
    }
  };
  const Tensor x = leaf({1, 2, 3, 4});
  wrap([&] { recompute(Halves(), x, 0.5)[1].sum().backward(); })();
  EXPECT_TRUE(holds(x.grad(), {0, 0, 1.5, 2}));
}

TEST_P(Recompute, ReportsAnInputThatHasChanged) {
  const Tensor x = leaf({1, 2}), shift = constant({0});
  const auto run = wrap([&] {
    const Tensor y = recompute([&] { return (x + shift).square(); });
    shift.add_(1);
    y.sum().backward();
  });
  EXPECT_TRUE(raises(run, {"recompute", "modified", "add_"}));
}

TEST_P(Recompute, GoesOnAfterTheFunctionThrows) {
  const Tensor x = leaf({1, 2});
  const auto run = wrap([&](int64_t size) {
    recompute([&] { return (x + 1).square() * ones({size}); }).sum().backward();
  });
  EXPECT_TRUE(raises([&] { run(3); }, {"do not broadcast"}));
  run(2);
  EXPECT_TRUE(holds(x.grad(), {4, 6}));
}

TEST(ARecomputedStep, IsSplicedWithEachCallsDrawsScalarsAndOffsets) {
  const Tensor data = randn({40, 6}),
               w = randn({6, 6}, {.requires_grad = true});
  const auto step = [&](int64_t batch, double scale, bool recomputes) {
    const Block block = [&](T x) {
      const Tensor h = nn::dropout(matmul(x, w) * scale, 0.4).tanh();
      return cat({h.narrow(1, 3, 3), (x + scale).narrow(1, 0, 3)}, 1).square();
    };
    const Block run = recomputes ? recomputed(block) : block;
    return grad({run(run(data.narrow(0, 8 * batch, 8))).sum()}, {w});
  };
  auto compiled = compile(step);
  for (int64_t batch = 0; batch < 5; ++batch) {
    const double scale = 0.5 + static_cast<double>(batch);
    manual_seed(batch);
    const Tensors expected = step(batch, scale, false);
    manual_seed(batch);
    expect_identical(compiled(batch, scale, true), expected);
  }
  EXPECT_EQ(compiled.stats().compilations, 1);
  EXPECT_TRUE(mentions(compiled.explain(), "4 spliced in from the cache"));
  EXPECT_TRUE(mentions(compiled.explain(), "and 2 recomputed functions"));
}

// The first pass fills the stand-ins of both outputs, and so the second needs
// no input.
TEST_P(Recompute, RunsOnceForAllItsOutputs) {
  const Tensor shift = constant({1});
  const auto both = wrap([&](T x) {
    return recompute([&] {
      return Tensors{(x + shift).square(), (x * 2 - shift).square()};
    });
  });
  for (const double s : {1, 2, 3}) {
    const Tensor x = leaf({1, 2});
    const Tensors y = both(x);
    const auto slope = [&](T of) {
      return grad({of}, {x}, {.grad_outputs = {ones({2})}})[0];
    };
    EXPECT_TRUE(holds(slope(y[0]), {2 * (1 + s), 2 * (2 + s)}));
    shift.add_(1);
    EXPECT_TRUE(holds(slope(y[1]), {4 * (2 - s), 4 * (4 - s)}));
  }
}

TEST_P(Recompute, ReportsAChangedInputAfterItsPassWasRemembered) {
  const Tensor x = leaf({1, 2}), shift = constant({0});
  const auto forward = wrap(
      [&] { return recompute([&] { return (x + shift).square().sum(); }); });
  forward().backward();
  forward().backward();
  const Tensor y = forward();
  shift.add_(1);
  EXPECT_TRUE(raises([&] { y.backward(); }, {"recompute", "modified", "add_"}));
}

TEST_P(Recompute, KeepsOnlyTheResult) {
  const Tensor x = ones({1 << 16}, {.requires_grad = true});
  const int64_t before = live_bytes();
  Tensor y = wrap(recomputed([](T a) { return a.sin().cos().exp().sin(); }))(x);
  EXPECT_EQ(live_bytes() - before, x.numel() * 4);
  grad({y.sum()}, {x});
  y = Tensor();
  EXPECT_EQ(live_bytes(), before);
}

// Each piece starts from tensors that were there before the call.
TEST_P(Recompute, SavesMemoryOverThePiecesOfABatch) {
  const Tensor w = randn({32, 32}, {.requires_grad = true});
  const Tensors pieces = randn({8, 512, 32}).unbind();
  const Block block = [&](Tensor x) {
    for (int layer = 0; layer < 8; ++layer) {
      x = matmul(x, w).tanh();
    }
    return x.sum();
  };
  const auto pass = wrap([&](bool recomputes) {
    Tensor loss = zeros({});
    for (const Tensor& piece : pieces) {
      loss = loss + (recomputes ? recomputed(block) : block)(piece);
    }
    return Tensors{loss, grad({loss.square()}, {w})[0]};
  });
  const int64_t one_piece = pieces[0].numel() * 4;
  EXPECT_LE(benchmarks::peak_bytes_of([&] { pass(true); }), 16 * one_piece);
}

TEST_P(Recompute, TakesADeepGptsMemoryBelowTwoFifths) {
  const nn::Sequential gpt =
      benchmarks::make_gpt({.length = 64, .width = 32, .layers = 12});
  const Tensor text = randint(65, {8, 64});
  const auto pass = wrap([&](bool recomputes) {
    return benchmarks::gpt_gradients(gpt, text, recomputes);
  });
  expect_identical(pass(true), pass(false));
  EXPECT_LE(benchmarks::peak_bytes_of([&] { pass(true); }),
            0.4 * benchmarks::peak_bytes_of([&] { pass(false); }));
}

}  // namespace
}  // namespace tandem::test
