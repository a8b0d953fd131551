// In-place ops and aliases. Expected values are PyTorch's, unless a test says
// that it differs.
#include "tests/contract/both_modes.h"

namespace tandem::test {
namespace {

TANDEM_IN_BOTH_MODES(Aliasing);

TEST_P(Aliasing, TheSameTensorTwiceIsNotTwoTensors) {
  const auto f = wrap([](T u, T v) {
    u.add_(1);
    return (u * v).sum();
  });
  const Tensor a = leaf({1, 2, 3});
  EXPECT_TRUE(holds(f(a * 2, a * 2), {68}));
  const Tensor h = a * 2;
  const Tensor y = f(h, h);
  y.backward();
  EXPECT_TRUE(holds(y, {83}));
  EXPECT_TRUE(holds(a.grad(), {12, 20, 28}));
  EXPECT_TRUE(holds(f(a * 2, a * 2), {68}));
}

TEST_P(Aliasing, ATensorMayBeAddedToItself) {
  const Tensor a = leaf({1, 2, 3});
  const Tensor h = a * 1;
  wrap([](T u, T v) { u.add_(v); })(h, h);
  (h * h).sum().backward();
  EXPECT_TRUE(holds(a.grad(), {8, 16, 24}));
}

TEST_P(Aliasing, MultiplyingATensorByItselfSpoilsTheSavedFactor) {
  const Tensor h = leaf({1, 2, 3}) * 1;
  wrap([](T u, T v) { u.mul_(v); })(h, h);
  EXPECT_TRUE(holds(h, {1, 4, 9}));
  EXPECT_TRUE(raises([&] { h.sum().backward(); }, {"modified", "mul_"}));
}

TEST_P(Aliasing, AWriteToOneViewReachesAnOverlappingOne) {
  const Tensor a = leaf({1, 2, 3, 4}), w = leaf({2, -1, 0.5});
  const Tensor h = a * 1;
  const Tensor y = wrap([](T u, T v, T w) {
    u.mul_(w);
    return (v * v).sum();
  })(h.narrow(0, 0, 3), h.narrow(0, 1, 3), w);
  y.backward();
  EXPECT_TRUE(holds(y, {22.25}));
  EXPECT_TRUE(holds(h, {2, -2, 1.5, 4}));
  EXPECT_TRUE(holds(a.grad(), {0, 4, 1.5, 8}));
  EXPECT_TRUE(holds(w.grad(), {0, -8, 9}));
}

// PyTorch refuses this one.
TEST_P(Aliasing, AnOverlappingOperandIsReadBeforeItIsWritten) {
  const auto add = wrap([](T k, int to, int from) {
    k.narrow(0, to, 3).add_(k.narrow(0, from, 3));
  });
  const Tensor k = constant({1, 2, 3, 4});
  add(k, 1, 0);
  EXPECT_TRUE(holds(k, {1, 3, 5, 7}));
  add(k, 1, 1);
  EXPECT_TRUE(holds(k, {1, 6, 10, 14}));
  add(k, 0, 1);
  EXPECT_TRUE(holds(k, {7, 16, 24, 14}));
}

TEST_P(Aliasing, WritesToANonLeafExtendItsHistory) {
  const Tensor a = leaf({1, 2, 3}), b = leaf({2, 4, -1});
  const Tensor h = a + 1;
  wrap([&](T h) { h.mul_(b).sub_(a).div_(b); })(h);
  (h * h).sum().backward();
  EXPECT_TRUE(holds(h, {1.5, 2.5, 7}));
  EXPECT_TRUE(holds(a.grad(), {1.5, 3.75, 28}));
  EXPECT_TRUE(holds(b.grad(), {0.75, 0.625, 42}));
}

TEST_P(Aliasing, CopyingToAColumnChangesARowCutEarlier) {
  const Tensor a = leaf({1, 2, 3, 4, 5, 6}), w = leaf({10, 20});
  const Tensor h = (a * 1).reshape({2, 3});
  const Tensor row = h.select(0, 1);
  wrap([](T h, T w) { h.transpose(0, 1).select(0, 1).copy_(w * w); })(h, w);
  ((row * constant({1, 2, 3})).sum() + h.sum()).backward();
  EXPECT_TRUE(holds(row, {4, 400, 6}));
  EXPECT_TRUE(holds(a.grad(), {1, 0, 1, 2, 0, 4}));
  EXPECT_TRUE(holds(w.grad(), {20, 120}));
}

TEST_P(Aliasing, ABufferGainsHistoryThroughItsViews) {
  const Tensor w = leaf({1, 2}), buffer = zeros({4});
  const auto add_at = wrap(
      [&](int start, T values) { buffer.narrow(0, start, 2).add_(values); });
  add_at(0, w);
  add_at(1, w * w);
  (buffer * buffer).sum().backward();
  EXPECT_TRUE(holds(buffer, {1, 3, 4, 0}));
  EXPECT_TRUE(holds(w.grad(), {14, 38}));
}

TEST_P(Aliasing, AReturnedViewFollowsLaterWritesToItsBase) {
  const Tensor a = leaf({1, 2, 3}), w = leaf({2, 3, 4});
  const Tensors results = wrap([](T a) {
    const Tensor h = a * 1;
    return Tensors{h, h.narrow(0, 1, 2).expand({2, 2})};
  })(a);
  results[0].mul_(w);
  results[1].sum().backward();
  EXPECT_TRUE(holds(results[1], {6, 12, 6, 12}));
  EXPECT_TRUE(holds(a.grad(), {0, 6, 8}));
  EXPECT_TRUE(holds(w.grad(), {0, 4, 6}));
}

TEST_P(Aliasing, TheBaseOfAWriteMayHaveGapsAndAnOffset) {
  const Tensor matrix = constant({1, 2, 3, 4, 5, 6}).reshape({3, 2});
  const Tensor w = leaf({2, 3});
  wrap([](T column, T w) {
    column.narrow(0, 1, 2).mul_(w);
    (column * column).sum().backward();
  })(matrix.select(1, 1).detach(), w);
  EXPECT_TRUE(holds(matrix, {1, 2, 3, 8, 5, 18}));
  EXPECT_TRUE(holds(w.grad(), {64, 216}));
}

TEST_P(Aliasing, AWriteThroughAViewDifferentiatesTwice) {
  const Tensor a = leaf({1, 2, 3});
  const Tensor y = wrap([](T a) {
    const Tensor h = a * a;
    h.narrow(0, 1, 2).mul_(a.narrow(0, 0, 2));
    return (h * h).sum();
  })(a);
  const Tensor slope = grad({y}, {a}, {.create_graph = true})[0];
  slope.sum().backward();
  EXPECT_TRUE(holds(slope, {36, 356, 432}));
  EXPECT_TRUE(holds(a.grad(), {108, 706, 864}));
}

TEST_P(Aliasing, AnExpandedTensorCanBeFilledButNotUpdated) {
  const Tensor k = constant({1, 2, 3});
  const Tensor rows = k.narrow(0, 1, 2).expand({3, 2});
  wrap([](T rows) { rows.fill_(7); })(rows);
  EXPECT_TRUE(holds(k, {1, 7, 7}));
  wrap([](T rows) { rows.zero_(); })(rows);
  EXPECT_TRUE(holds(k, {1, 0, 0}));
  EXPECT_TRUE(raises([&] { wrap([](T rows) { rows.add_(1); })(rows); },
                     {"add_", "share memory"}));
}

// PyTorch allows the write, but fails in the backward pass.
TEST_P(Aliasing, FillingAnExpandedViewCutsOffThoseGradients) {
  const Tensor a = leaf({1, 2, 3});
  const Tensor h = a * 2;
  wrap([](T rows) { rows.fill_(7); })(h.narrow(0, 1, 2).expand({2, 2}));
  (h * h).sum().backward();
  EXPECT_TRUE(holds(a.grad(), {8, 0, 0}));
}

TEST_P(Aliasing, EqualResultsDoNotShareMemory) {
  const Tensor k = constant({1, 2});
  const Tensors y =
      wrap([](T k) { return Tensors{k + 1, k + 1, k.clone(), k}; })(k);
  y[0].add_(10);
  y[2].add_(20);
  EXPECT_TRUE(holds(cat(y), {12, 13, 2, 3, 21, 22, 1, 2}));
  EXPECT_TRUE(y[3].is_same(k));
}

TEST_P(Aliasing, ALaterCallLeavesEarlierResultsAlone) {
  const auto f = wrap([](T k) { return (k * 2).add_(1); });
  const Tensor first = f(constant({1}));
  const Tensor second = f(first);
  EXPECT_TRUE(holds(cat({first, second, f(second)}), {3, 7, 15}));
}

TEST_P(Aliasing, SwappingThroughATemporaryReadsTheOldValues) {
  const Tensor u = constant({1, 2}), v = constant({3, 4});
  wrap([](T u, T v) {
    const Tensor old = u.clone();
    u.copy_(v);
    v.copy_(old);
  })(u, v);
  EXPECT_TRUE(holds(cat({u, v}), {3, 4, 1, 2}));
}

TEST_P(Aliasing, TwoLeavesNeverShareAGradientsMemory) {
  const Tensor a = leaf({1}), b = leaf({2});
  wrap([](T a, T b) { ((a + b) * 3).backward(); })(a, b);
  a.grad().add_(1);
  EXPECT_TRUE(holds(cat({a.grad(), b.grad()}), {4, 3}));
}

TEST_P(Aliasing, ALeafMayBeWrittenOnlyUnderNoGrad) {
  const Tensor a = leaf({1, 2});
  const auto bump = wrap([](T x) { x.add_(1); });
  EXPECT_TRUE(raises([&] { bump(a); }, {"add_", "a leaf that requires grad"}));
  EXPECT_TRUE(raises([&] { bump(a.select(0, 1)); }, {"a view of a leaf"}));
  const NoGradGuard no_grad;
  bump(a);
  EXPECT_TRUE(holds(a, {2, 3}));
  EXPECT_TRUE(a.is_leaf());
}

Tensor reverse_gradient(T x) {
  return custom_function(
      "reverse", {x},
      [](FunctionContext&, const Tensors& in) {
        return Tensors{in[0].view_as(in[0])};
      },
      [](const FunctionContext&, const Tensors& g) {
        return Tensors{-g[0]};
      })[0];
}

Tensor view_without_grad(T x) {
  const NoGradGuard no_grad;
  return x.view({-1});
}

TEST_P(Aliasing, AnAliasWithAnotherHistoryRefusesTrackedWrites) {
  for (const auto alias_of : {reverse_gradient, view_without_grad}) {
    const Tensor h = leaf({1, 2}) * 1;
    EXPECT_TRUE(
        raises([&] { wrap([&](T h) { (h * 2, alias_of(h)).mul_(3); })(h); },
               {"mul_", "shares memory"}));
    EXPECT_TRUE(raises([&] { alias_of(h)[0].zero_(); }, {"shares memory"}));
    EXPECT_TRUE(holds(h, {1, 2}));

    const Tensor alias = alias_of(h);
    h.mul_(3);
    EXPECT_TRUE(raises([&] { alias.sum(); }, {"mul_ has since changed"}));
    const NoGradGuard no_grad;
    alias_of(h).add_(1);
    EXPECT_TRUE(holds(alias, {4, 7}));
  }
}

TEST_P(Aliasing, AnAliasOfWhatHasNoGradientTakesWrites) {
  const Tensor k = constant({1, 2}), w = leaf({3, 4});
  wrap([](T k) { view_without_grad(k).mul_(2); })(k);
  EXPECT_TRUE(holds(k, {2, 4}));
  const Tensor orphan = view_without_grad(k * 1);
  orphan.mul_(w).sum().backward();
  EXPECT_TRUE(holds(w.grad(), {2, 4}));
}

TEST_P(Aliasing, WindowsNeverGoStaleInSilence) {
  const Tensor k = constant({1, 2, 3});
  const Tensor windows = wrap([](T k) { return k.unfold(0, 2, 1); })(k);
  EXPECT_TRUE(raises([&] { windows.add_(1); }, {"would not reach"}));
  EXPECT_TRUE(holds(windows, {1, 2, 2, 3}));
  const Tensor dense = windows.contiguous(), flat = windows.flatten();
  const Tensor twice = k.unfold(0, 2, 1).unfold(1, 1, 1).view({-1});
  const Tensor grid = ones({3, 3}),
               patches = grid.unfold(0, 2, 1).unfold(1, 2, 1);
  k.add_(1);
  grid.add_(1);
  for (T stale : {windows, twice, patches}) {
    EXPECT_TRUE(raises([&] { stale.sum(); }, {"add_ has since changed"}));
  }
  EXPECT_TRUE(holds(dense.flatten() + flat.mul_(2), {3, 6, 6, 9}));
}

TEST_P(Aliasing, WindowsThatDoNotOverlapAreAView) {
  const Tensor image = ones({4, 4}),
               patches = image.unfold(0, 2, 2).unfold(1, 2, 2);
  wrap([](T patches) { patches[0][1].zero_(); })(patches);
  EXPECT_TRUE(holds(image.sum(0), {4, 4, 2, 2}));
  image.add_(1);
  EXPECT_TRUE(holds(patches.sum({2, 3}), {8, 4, 8, 8}));
}

TEST_P(Aliasing, ACustomFunctionMayKeepItsOutput) {
  const Tensor x = leaf({1});
  Tensor kept;
  wrap([&](T x) {
    custom_function(
        "twice", {x},
        [&](FunctionContext&, const Tensors& in) {
          return Tensors{kept = in[0] * 2};
        },
        [](const FunctionContext&, const Tensors& g) {
          return Tensors{g[0] * 2};
        })[0]
        .add_(1)
        .backward();
  })(x);
  EXPECT_TRUE(holds(x.grad(), {2}));
}

}  // namespace
}  // namespace tandem::test
