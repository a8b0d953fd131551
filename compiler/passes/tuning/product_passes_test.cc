// The passes on matrix products, each as a before and an after.
#include "autograd/factories.h"
#include "autograd/grad.h"
#include "autograd/ops.h"
#include "compiler/compile.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/test_graphs.h"
#include "compiler/passes/tuning/tuning.h"
#include "gtest/gtest.h"
#include "tensor/cpu_settings.h"

namespace tandem::internal::compiler {
namespace {

class ProductPass : public testing::Test {
 protected:
  void TearDown() override { tandem::cpu::set_settings({}); }

  // Adds `count` products to `total`, which may be undefined.
  Tensor add_products(int count, Tensor total = {}) const {
    for (int i = 0; i < count; ++i) {
      const Tensor product = matmul(x.transpose(0, 1), x);
      total = total.defined() ? total + product : product;
    }
    return total;
  }

  Tensor recur(int steps, Tensor state) const {
    for (int i = 0; i < steps; ++i) {
      state = matmul(state, w.transpose(0, 1));
    }
    return state;
  }

  static int64_t count(const Graph& graph, Op op) {
    return std::ranges::count(graph.nodes, op,
                              [](const auto& node) { return node.spec.op; });
  }

  const Tensor x = ones({5, 16});
  const Tensor w = ones({16, 16});
};

TEST_F(ProductPass, ASumOfProductsBecomesOne) {
  const Graph graph = record([&]() -> Tensors { return {add_products(4)}; });
  EXPECT_EQ(to_string(graph),
            "%1 = matmul %0 %0\n%2 = matmul %0 %0\n%3 = add %1 %2\n"
            "%4 = matmul %0 %0\n%5 = add %3 %4\n"
            "%6 = matmul %0 %0\n%7 = add %5 %6\nreturn %7");
  EXPECT_EQ(to_string(merge_products(graph)),
            "%7 = matmul_sum %0 %0 %0 %0 %0 %0 %0 %0\nreturn %7");
}

TEST_F(ProductPass, WhatTheSumStartsFromIsAddedOnce) {
  const Graph graph = record([&]() -> Tensors { return {add_products(4, w)}; });
  EXPECT_EQ(to_string(merge_products(graph)),
            "%10 = matmul_sum %0 %0 %0 %0 %0 %0 %0 %0\n"
            "%9 = add %2 %10\nreturn %9");
}

TEST_F(ProductPass, ALongSumIsCutSoThatItsOperandsCanGo) {
  const Graph graph =
      merge_products(record([&]() -> Tensors { return {add_products(500)}; }));
  EXPECT_EQ(count(graph, Op::kMatmulSum), 2);
  EXPECT_EQ(graph.nodes.size(), 3);
}

TEST_F(ProductPass, SomeSumsStay) {
  const auto stays = [](const std::function<Tensors()>& body) {
    const Graph graph = record(body);
    return to_string(merge_products(graph)) == to_string(graph);
  };
  EXPECT_TRUE(stays([&]() -> Tensors { return {add_products(3)}; }));
  EXPECT_TRUE(stays([&]() -> Tensors {
    const Tensor partial = add_products(3);
    return {partial, add_products(3, partial)};
  }));
  EXPECT_TRUE(stays([&]() -> Tensors {
    return {add_products(3, add_products(3).transpose(0, 1))};
  }));
  tandem::cpu::set_settings({.allow_reordered_sums = false});
  EXPECT_TRUE(stays([&]() -> Tensors { return {add_products(4)}; }));
}

TEST_F(ProductPass, AWeightIsPackedOnceForAllItsUses) {
  const Graph graph = record([&]() -> Tensors { return {recur(4, x)}; });
  EXPECT_EQ(to_string(graph),
            "%2 = matmul %0 %1\n%3 = matmul %2 %1\n"
            "%4 = matmul %3 %1\n%5 = matmul %4 %1\nreturn %5");
  EXPECT_EQ(to_string(pack_weights(graph)),
            "%6 = pack_matrix %1\n"
            "%2 = packed_matmul %0 %6\n%3 = packed_matmul %2 %6\n"
            "%4 = packed_matmul %3 %6\n%5 = packed_matmul %4 %6\nreturn %5");
}

TEST_F(ProductPass, AWeightThatChangesIsPackedAgain) {
  const Graph graph = pack_weights(record([&]() -> Tensors {
    const Tensor state = recur(4, x);
    w.mul_(2);
    const Tensor later = recur(4, state);
    w.mul_(2);
    return {recur(3, later)};
  }));
  EXPECT_EQ(count(graph, Op::kPackMatrix), 2);
  EXPECT_EQ(count(graph, Op::kMatmul), 3);
}

TEST_F(ProductPass, ARecurrenceAgreesWithEagerMode) {
  manual_seed(0);
  const Tensor inputs = randn({9, 7, 150});
  const Tensor weight = (randn({150, 150}) * 0.1).requires_grad_();
  const auto step = [&] {
    Tensor state = ones({7, 150});
    for (int t = 0; t < inputs.size(0); ++t) {
      state = (matmul(state, weight.transpose(0, 1)) + inputs[t]).tanh();
    }
    return Tensors{state.detach(), grad({state.sum()}, {weight})[0]};
  };
  const Schedule schedule = optimize(record(step));
  const auto tasks = [&](Op op) {
    return std::ranges::count_if(schedule.tasks, [&](const Task& task) {
      return !task.kernel && task.routine.op == op;
    });
  };
  EXPECT_EQ(tasks(Op::kMatmul), 0);
  EXPECT_EQ(tasks(Op::kMatmulSum), 1);
  EXPECT_EQ(tasks(Op::kPackMatrix), 2);

  const Tensors eager = step();
  auto compiled = compile(step);
  const auto error = [&](size_t i) {
    return ((compiled()[i] - eager[i]).norm() / eager[i].norm()).item<double>();
  };
  EXPECT_EQ(error(0), 0);
  EXPECT_LT(error(1), 1e-6);
  tandem::cpu::set_settings({.allow_reordered_sums = false});
  EXPECT_EQ(error(1), 0);
}

}  // namespace
}  // namespace tandem::internal::compiler
