// Errors: what they say, what they leave behind, and the two places where a
// compiled call may differ from an eager one.
#include <limits>
#include <stdexcept>
#include <thread>

#include "tests/contract/both_modes.h"

namespace tandem::test {
namespace {

TANDEM_IN_BOTH_MODES(Errors);

// More bytes than any address space has.
constexpr int64_t kTooMany = int64_t{1} << 55;

Tensor labels(const std::vector<int64_t>& values) {
  return tensor(values, {std::ssize(values)});
}

TEST_P(Errors, AFreedValueNamesItsOpThePassThatFreedItAndTheRemedy) {
  const Tensors y = wrap([](T x) {
    const Tensor trunk = x.tanh();
    return Tensors{trunk.exp(), trunk + 1};
  })(leaf({1}));
  y[0].backward();
  EXPECT_TRUE(raises([&] { y[1].backward(); },
                     {"tanh a second time", "result of exp", "retain_graph"}));
  EXPECT_TRUE(raises([&] { wrap([](T y) { y.backward(); })(y[1]); },
                     {"tanh a second time", "result of exp", "retain_graph"}));
}

TEST_P(Errors, AModifiedValueNamesItsOpAndTheWrite) {
  const auto f = wrap([](T x) {
    const Tensor y = x.sigmoid();
    y.narrow(0, 1, 1).div_(2);
    y.sum().backward();
  });
  EXPECT_TRUE(
      raises([&] { f(leaf({1, 2})); },
             {"sigmoid", "float32 [2]", "modified", "div_", "clone()"}));
}

TEST_P(Errors, AStepBeforeTheBackwardPassIsCaught) {
  const Tensor w = leaf({1}), x = leaf({2});
  optim::SGD optimizer({w});
  const auto f = wrap([&] { return w * x; });
  const Tensor after = f();
  f().backward();
  optimizer.step();
  EXPECT_TRUE(raises([&] { after.backward(); }, {"mul", "modified"}));
}

TEST_P(Errors, AFailedPassKeepsTheGradientsThatWereComplete) {
  const Tensor a = leaf({1}), b = leaf({2});
  const Tensor y = wrap([](T a, T b) {
    const Tensor spoiled = a.sin();
    return spoiled + b * b + a;
  })(a, b);
  a.detach().add_(1);
  EXPECT_TRUE(raises([&] { y.backward(); }, {"sin", "modified"}));
  EXPECT_FALSE(a.grad().defined());
  EXPECT_TRUE(holds(b.grad(), {4}));
}

TEST_P(Errors, WhatCameBeforeAThrowHasHappened) {
  const Tensor count = constant({0}), x = leaf({3});
  Tensor escaped;
  const auto f = wrap([&](bool throws) {
    count.add_(1);
    escaped = x * x;
    if (throws) {
      throw std::out_of_range("the user's own");
    }
    count.add_(10);
  });
  EXPECT_THROW(f(true), std::out_of_range);
  EXPECT_TRUE(holds(count, {1}));
  escaped.backward();
  EXPECT_TRUE(holds(x.grad(), {6}));
  f(false);
  EXPECT_TRUE(holds(count, {12}));
}

TEST_P(Errors, AShapeErrorIsThrownByItsOwnOpAndCanBeCaughtInside) {
  const auto f = wrap([](T x) {
    const Tensor h = x + 1;
    EXPECT_TRUE(raises([&] { h.add_(ones({3})); }, {"add_", "[2]", "[3]"}));
    EXPECT_TRUE(raises([&] { matmul(h, ones({3})); }, {"matmul"}));
    return h * 2;
  });
  EXPECT_TRUE(holds(f(constant({1, 2})), {4, 6}));
}

TEST_P(Errors, MisuseRaisesAndTheProgramGoesOn) {
  struct Misuse {
    std::function<void()> action;
    const char* phrase;
  };
  constexpr int64_t kMax = std::numeric_limits<int64_t>::max();
  const Tensor none, x = leaf({1, 2}), logits = zeros({2, 3});
  // Absent even from a machine that has a GPU.
  const Device gpu = Device::cuda(Device::best().is_cpu() ? 0 : 1000);
  const std::vector<Misuse> misuses{
      {[&] { none.shape(); }, "undefined"},
      {[&] { none.exp(); }, "undefined"},
      {[&] { none.sum(); }, "undefined"},
      {[&] { none.item<float>(); }, "undefined"},
      {[&] { none.backward(); }, "undefined"},
      {[&] { none.fill_(1); }, "undefined"},
      {[&] { x + none; }, "undefined"},
      {[&] { (x * 1).add_(none); }, "undefined"},
      {[&] { matmul(none, x); }, "undefined"},
      {[&] { cat({x, none}); }, "undefined"},
      {[&] { grad({x.sum()}, {none}); }, "undefined"},
      {[&] { nn::Linear(2, 2)(none); }, "undefined"},
      {[&] { zeros({2, -1}); }, "negative"},
      {[&] { arange(-1); }, "negative"},
      {[&] { x.reshape({-2, -1}); }, "negative"},
      {[&] { x.expand({-2, 2}); }, "negative"},
      {[&] { x.narrow(0, 1, -1); }, "do not fit"},
      {[&] { x.narrow(0, 1, kMax); }, "do not fit"},
      {[&] { randn({kMax, kMax}); }, "overflows"},
      {[&] { zeros({0, kMax, 4}); }, "overflows"},
      {[&] { x.expand({kMax, 2}); }, "overflows"},
      {[&] { x.reshape({kMax, kMax, 2}); }, "overflows"},
      {[&] { nn::cross_entropy(logits, labels({0, 3})); }, "label 3"},
      {[&] { nn::cross_entropy(logits, labels({-1, 0})); }, "label -1"},
      {[&] { x.index_select(0, labels({0, 2})); }, "index 2 at position 1"},
      {[&] { x.gather(0, labels({-1})); }, "index -1"},
      {[&] { x.gather(0, x); }, "must be int64 or int32"},
      {[&] { logits.gather(0, labels({0})); }, "must have the dimensions"},
      {[&] { x.scatter_add(0, labels({0, 1, 0}), x); }, "no larger"},
      {[&] { zeros({0}).index_select(0, labels({0})); }, "empty dimension"},
      {[&] { zeros({1}, {.device = gpu}); }, "not available"},
      {[&] { x + x.to(gpu); }, "not available"},
      {[&] { x.backward(); }, "needs a gradient"},
      {[&] { logits.sum().backward(); }, "does not require grad"},
      {[&] { x.item<float>(); }, "exactly one element"},
      {[&] { randperm(kTooMany); }, "out of memory"},
      {[&] { x.expand({kTooMany, 2}).to_vector<float>(); }, "out of memory"},
  };
  const Tensor count = constant({0});
  const auto f = wrap([&](const Misuse& misuse) {
    count.add_(1);
    misuse.action();
  });
  double calls = 0;
  for (const Misuse& misuse : misuses) {
    SCOPED_TRACE(calls++);
    EXPECT_TRUE(raises([&] { f(misuse); }, {misuse.phrase}));
    EXPECT_TRUE(holds(count, {calls}));
  }
}

TEST_P(Errors, TooLargeAResultRaisesAndLeaksNothing) {
  const auto f = wrap([](int64_t size) { return zeros({size}); });
  const int64_t before = live_bytes();
  EXPECT_TRUE(raises([&] { f(kTooMany); }, {"out of memory"}));
  EXPECT_EQ(live_bytes(), before);
  EXPECT_TRUE(holds(f(2), {0, 0}));
}

// Were it optimised away, a sum over it would loop for years and not fail.
TEST_P(Errors, TooLargeATemporaryRaisesThoughNoPlanWouldAllocateIt) {
  const auto f = wrap([](int64_t size) {
    const Tensor temporary = ones({size});
    return ones({1}) * temporary.dim();
  });
  EXPECT_TRUE(raises([&] { f(kTooMany); }, {"out of memory"}));
  EXPECT_TRUE(holds(f(2), {1}));
}

TEST_P(Errors, AComputedLabelIsCheckedThoughTheLossIsUnused) {
  const auto f = wrap([](T labels) {
    nn::cross_entropy(zeros({2, 3}), late(labels) + 1);
    return labels * 2;
  });
  EXPECT_TRUE(raises([&] { f(labels({0, 2})); }, {"label 3", "position 1"}));
  EXPECT_TRUE(holds(f(labels({0, 1})), {0, 2}));
}

TEST_P(Errors, ADataErrorWinsOverALaterThrow) {
  const auto f = wrap([](T labels) {
    nn::cross_entropy(zeros({1, 3}), late(labels) + 1);
    throw std::logic_error("later");
  });
  EXPECT_TRUE(raises([&] { f(labels({2})); }, {"label 3"}));
  EXPECT_THROW(f(labels({1})), std::logic_error);
}

TEST(ContractExceptions, ATensorMadeAfterAFailedCheckThrowsWhenRead) {
  Tensor after;
  auto f = compile([&](T labels) {
    nn::cross_entropy(zeros({1, 3}), late(labels) + 1);
    after = ones({2});
  });
  EXPECT_TRUE(raises([&] { f(labels({2})); }, {"label 3"}));
  EXPECT_TRUE(raises([&] { after.to_vector<float>(); }, {"failed", "label 3"}));
  EXPECT_TRUE(raises([&] { after + 1; }, {"failed"}));

  // Only overwriting all of it makes it good again.
  EXPECT_TRUE(raises([&] { after.select(0, 0).fill_(0); }, {"failed"}));
  EXPECT_TRUE(raises([&] { after.index_put_({arange(1)}, 0); }, {"failed"}));
  after.fill_(5);
  EXPECT_TRUE(holds(after, {5, 5}));
}

TEST(ContractExceptions, ADataErrorSurfacesAtABreakAndRecordingGoesOn) {
  auto f = compile([](T labels) {
    const Tensor loss = nn::cross_entropy(zeros({1, 3}), late(labels) + 1);
    EXPECT_TRUE(raises([&] { loss.item<float>(); }, {"label 3"}));
    return labels * 2;
  });
  EXPECT_TRUE(holds(f(labels({2})), {4}));
}

TEST(ContractExceptions, AnotherThreadCannotTouchAPendingTensor) {
  auto f = compile([](T x) {
    Tensor y = x + 1;
    std::thread([&] {
      EXPECT_TRUE(raises([&] { y.item<float>(); }, {"another thread"}));
      EXPECT_TRUE(raises([&] { y.fill_(0); }, {"another thread"}));
      EXPECT_TRUE(
          raises([&] { compile (&Tensor::exp)(y); }, {"another thread"}));
    }).join();
    return y;
  });
  const Tensor y = f(constant({1}));
  std::thread([&] { EXPECT_TRUE(holds(y, {2})); }).join();
  EXPECT_EQ(f.stats().graph_breaks, 0);
}

}  // namespace
}  // namespace tandem::test
