// Costs follow the work: counts of elements written and of bytes held.
#include <malloc.h>

#include <functional>

#include "gtest/gtest.h"
#include "tandem.h"
#include "tensor/core/apply.h"
#include "tensor/runtime/recorder.h"

namespace tandem {
namespace {

using Action = std::function<void()>;

// Executes each primitive, and counts the elements that it writes.
class Counter final : public internal::Recorder {
 public:
  void record(const internal::OpCall& call) override {
    elements += call.op == internal::Op::kPutRows
                    ? call.inputs[0].array->numel()
                    : call.output().numel();
    const internal::RecorderScope eager(nullptr);
    apply(call);
  }
  void interrupt(const char* /*reason*/) override {}

  int64_t elements = 0;
};

int64_t elements_written(const Action& action) {
  Counter counter;
  const internal::RecorderScope scope(&counter);
  action();
  return counter.elements;
}

// The most memory that it adds, eagerly or compiled. A plan that copied a
// tensor to write part of it would show here.
int64_t peak_bytes(const Action& action) {
  const int64_t before = memory_stats().live_bytes;
  reset_peak_memory();
  action();
  auto compiled = compile(action);
  compiled();
  EXPECT_EQ(compiled.stats().graph_breaks, 0);
  return memory_stats().peak_bytes - before;
}

TEST(Costs, AWriteToAFewRowsCostsThoseRows) {
  const Tensor table = zeros({1'000'000, 17}), values = rand({16, 17});
  const Tensor rows = randint(0, 1'000'000, {16});
  Tensor old;
  const std::vector<Action> writes{
      [&] { table.index_put_({rows}, values); },
      [&] { table.index_put_({rows * 1}, table[rows] + values); },
      [&] { table.index_put_({rows, Slice(1, 9, 2)}, 3); },
      [&] { table.transpose(0, 1).index_put_({arange(16), rows}, 1); },
      [&] { table[5].copy_(table[4]); },
      [&] { table[5].copy_(0.9 * table[5] + values[0]); },
      [&] {
        const Tensor before = table[4] * 2;
        table[5].copy_(values[0]);
        old = before + table[5];
      },
      [&] {
        const Tensor before = table[4].exp();
        table.index_put_({rows}, values);
        old = before + table[4];
      },
  };
  for (size_t i = 0; i < writes.size(); ++i) {
    EXPECT_LT(elements_written(writes[i]), 2000) << i;
    EXPECT_LT(peak_bytes(writes[i]), 10'000) << i;
  }
}

TEST(Costs, AChainOfWritesToRowsRunsInPlace) {
  const Tensor rewards = rand({500, 1024}), returns = zeros({501, 1024});
  const std::vector<std::function<Tensor(int64_t)>> rules{
      [&](int64_t t) { return rewards[t] * 0.99; },
      [&](int64_t t) { return rewards[t] + 0.99 * returns[t + 1]; },
      [&](int64_t t) { return returns[t + 1].softmax(0); },
  };
  for (size_t i = 0; i < rules.size(); ++i) {
    EXPECT_LT(peak_bytes([&] {
                for (int64_t t = 500; t-- > 0;) {
                  returns[t].copy_(rules[i](t));
                }
              }),
              4 * 4096)
        << i;
  }
}

TEST(Costs, AWriteUnderAMaskTakesNoMemory) {
  const Tensor table = zeros({1000, 100}), mask = rand({1000}) < 0.5;
  EXPECT_LT(peak_bytes([&] { table.index_put_({mask}, 1); }), 100);
  EXPECT_LT(peak_bytes([&] { table.masked_fill_(mask.unsqueeze(1), 2); }), 100);
  EXPECT_EQ(table.sum().item<int>(), 200 * mask.sum().item<int>());
}

// Each adds step t's share to `total` or to `out`.
using Step = std::function<void(const Tensor& x, int64_t t, Tensor& total,
                                const Tensor& out)>;
const std::vector<Step> kSteps{
    [](auto& x, int64_t t, auto& total, auto&) { total = total + x[t]; },
    [](auto& x, int64_t t, auto& total, auto&) {
      total = total + x.index({Slice(t, t + 1), kEllipsis, Slice()})[0];
    },
    [](auto& x, int64_t t, auto&, auto& out) { out[t].copy_(x[t]); },
    [](auto& x, int64_t t, auto&, auto& out) { out[t].add_(x[t]); },
    [](auto& x, int64_t t, auto&, auto& out) {
      out.index_put_({full({1}, t)}, x[t]);
    },
};

constexpr int64_t kWidth = 512;

// The gradient of the sum of the squares of x, by way of a loop over its rows.
Tensor gradient_by_rows(const Step& step, const Tensor& x, bool create_graph) {
  Tensor total = zeros({kWidth});
  const Tensor out = zeros_like(x), squares = x * x;
  for (int64_t t = 0; t < x.size(0); ++t) {
    step(squares, t, total, out);
  }
  return grad({total.sum() + out.sum()}, {x},
              {.create_graph = create_graph})[0];
}

TEST(Costs, TheBackwardPassOfALoopOverRowsIsLinear) {
  for (size_t i = 0; i < kSteps.size(); ++i) {
    const auto cost = [&](int64_t rows) {
      const Tensor x = rand({rows, kWidth}, {.requires_grad = true});
      Tensor first, second;
      const int64_t count = elements_written([&] {
        first = gradient_by_rows(kSteps[i], x, /*create_graph=*/true);
        second = grad({first.square().sum()}, {x})[0];
      });
      EXPECT_EQ((first - 2 * x).abs().max().item<float>(), 0) << i;
      EXPECT_EQ((second - 8 * x).abs().max().item<float>(), 0) << i;
      return count;
    };
    EXPECT_LT(cost(200), 10.5 * cost(20)) << i;
  }
}

TEST(Costs, TheGradientOfAllRowsIsBuiltInOneBuffer) {
  const Tensor x = rand({200, kWidth}, {.requires_grad = true});
  const int64_t whole = x.numel() * 4;
  for (size_t i = 0; i < kSteps.size(); ++i) {
    Tensor total = zeros({kWidth});
    const Tensor out = zeros_like(x);
    for (int64_t t = 0; t < x.size(0); ++t) {
      kSteps[i](x, t, total, out);
    }
    const Tensor loss = total.sum() + out.sum();
    // One for x, and one for `out` if that has a gradient.
    EXPECT_LT(peak_bytes([&] {
                const Tensors kept = grad({loss}, {x}, {.retain_graph = true});
              }),
              (out.requires_grad() ? 2.1 : 1.1) * whole)
        << i;
  }
}

TEST(Costs, MultinomialTakesTheClassesPlusTheDraws) {
  constexpr int64_t kCount = 60'000;
  manual_seed(0);
  const Tensor classes = arange(kCount);
  const Tensor weights = where(classes < kCount / 2, 1.0, 3.0) * (classes >= 7);
  Tensor draws;
  const Action draw = [&] {
    draws = multinomial(weights, kCount, {.replacement = true});
  };
  EXPECT_LT(peak_bytes(draw), 200 * kCount);
  EXPECT_LT(elements_written(draw), 150 * kCount);
  EXPECT_GE(draws.min().item<int64_t>(), 7);
  EXPECT_LT(draws.max().item<int64_t>(), kCount);
  EXPECT_NEAR((draws < kCount / 2).sum().item<double>() / kCount, 0.25, 0.01);
}

TEST(Costs, CompiledCrossEntropyHoldsOneCopyOfTheLogits) {
  const Tensor x = rand({256, 4}), labels = randint(0, 4096, {256});
  const Tensor w = rand({4, 4096}, {.requires_grad = true});
  auto step =
      compile([&] { nn::cross_entropy(x.matmul(w), labels).backward(); });
  const int64_t before = memory_stats().live_bytes;
  reset_peak_memory();
  step();
  constexpr int64_t kLogitBytes = 256 * 4096 * sizeof(float);
  EXPECT_LT(memory_stats().peak_bytes - before, kLogitBytes * 3 / 2);
}

TEST(Costs, ThePlanCacheIsBoundedInBytes) {
  const auto heap = [] {
    const struct mallinfo info = mallinfo();
    return int64_t{info.uordblks} + info.hblkhd;
  };
  const Tensor w = rand({2, 2});
  auto recurrence = compile([&](int64_t length) {
    Tensor h = w;
    for (int64_t t = 0; t < length; ++t) {
      h = (h.matmul(w) + w).tanh();
    }
    return h;
  });
  const int64_t before = heap();
  recurrence(6000);
  const int64_t each = heap() - before;
  constexpr int64_t kPlans = 16, kBound = 256 << 20;
  for (int64_t more = 1; more < kPlans; ++more) {
    recurrence(6000 + more);
  }
  EXPECT_LT(heap() - before, kBound);
  EXPECT_GT(kPlans * each, kBound);
  recurrence(6000 + kPlans - 2);
  EXPECT_EQ(recurrence.stats().compilations, kPlans);
  recurrence(6000);
  EXPECT_EQ(recurrence.stats().compilations, kPlans + 1);
}

}  // namespace
}  // namespace tandem
