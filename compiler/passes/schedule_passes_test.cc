// Which ops share a kernel, and where their results go.
#include "autograd/factories.h"
#include "autograd/function.h"
#include "autograd/ops.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/test_graphs.h"
#include "compiler/passes/tuning/tuning.h"
#include "compiler/run/plan.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tandem::internal::compiler {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class SchedulePass : public testing::Test {
 protected:
  static std::string fused(const std::function<Tensors()>& body) {
    return ops_by_task(fuse(record(body)));
  }
  static Schedule planned(const std::function<Tensors()>& body) {
    return plan_memory(fuse(record(body)));
  }

  const Tensor x = ones({6, 6});
  const Tensor y = ones({6, 6});
  const Tensor row = ones({6});
};

TEST_F(SchedulePass, AChainAndItsReductionAreOneKernelThatStoresOnlyTheSum) {
  const Schedule schedule = fuse(
      record([&]() -> Tensors { return {((x * row).tanh() + y).sum(0)}; }));
  EXPECT_EQ(ops_by_task(schedule), "mul tanh add sum");
  ASSERT_EQ(schedule.tasks[0].outputs.size(), 1);
  EXPECT_EQ(schedule.tasks[0].outputs[0].shape, Shape({1, 6}));
}

TEST_F(SchedulePass, OneBranchIsFinishedBeforeTheNextIsBegun) {
  const Tensor a = ones({64, 64});
  const Schedule schedule = fuse(record([&]() -> Tensors {
    const Tensor first = a.matmul(a);
    const Tensor second = a.transpose(0, 1).matmul(a);
    return {first.sum(0), second.amax(0)};
  }));
  EXPECT_EQ(ops_by_task(schedule), "matmul | matmul | sum | max");
  EXPECT_EQ(ops_by_task(reorder_for_memory(schedule)),
            "matmul | sum | matmul | max");
}

TEST_F(SchedulePass, FusionSeesThroughReshapesAndTransposes) {
  EXPECT_EQ(
      fused([&]() -> Tensors { return {(x + row).reshape({2, 18}).sum(1)}; }),
      "add sum");
  EXPECT_EQ(fused([&]() -> Tensors { return {x.exp().transpose(0, 1).sin()}; }),
            "exp sin");
}

TEST_F(SchedulePass, ReadingOtherElementsEndsAKernel) {
  EXPECT_EQ(fused([&]() -> Tensors { return {x / x.sum()}; }), "sum | div");
  EXPECT_EQ(fused([&]() -> Tensors { return {row.exp() + x}; }), "exp | add");
  EXPECT_EQ(fused([&]() -> Tensors { return {x.exp().select(0, 1).sin()}; }),
            "exp | sin");
  EXPECT_EQ(fused([&]() -> Tensors { return {y + x.exp().transpose(0, 1)}; }),
            "exp | add");
  EXPECT_EQ(fused([&]() -> Tensors { return {x.exp().matmul(y).sin()}; }),
            "exp | matmul | sin");
}

TEST_F(SchedulePass, LoopsThatDoNotNestStayApart) {
  EXPECT_EQ(
      fused([&]() -> Tensors { return {(x + row).reshape({4, 9}).sum(1)}; }),
      "add | sum");
}

TEST_F(SchedulePass, ReadersOfOneArrayShareAPassOverIt) {
  EXPECT_EQ(fused([&]() -> Tensors { return {x.sum(0), x.amax(1)}; }),
            "sum max");
}

TEST_F(SchedulePass, EachStepOfALoopOverRowsIsOneKernel) {
  EXPECT_EQ(fused([&]() -> Tensors {
              for (int t = 0; t < 3; ++t) {
                y.select(0, t).copy_(x.select(0, t) * 2);
              }
              return {};
            }),
            "mul copy | mul copy | mul copy");
}

TEST_F(SchedulePass, ARunningSumDoesNotHoardItsTerms) {
  EXPECT_EQ(fused([&]() -> Tensors {
              Tensor total = y;
              for (int i = 0; i < 3; ++i) {
                total = total + x.matmul(y);
              }
              return {total};
            }),
            "matmul | add | matmul | add | matmul | add");
}

TEST_F(SchedulePass, ALossAndItsGradientAreOnePassOverMemory) {
  const Tensor w = ones({6, 6}, {.requires_grad = true});
  const Schedule schedule = optimize(record([&]() -> Tensors {
    const Tensor loss = (w.sigmoid() - y).abs().mean();
    loss.backward();
    return {loss};
  }));
  EXPECT_EQ(ops_by_task(schedule),
            "div; sigmoid sub abs sum sign mul sub mul mul; div");
}

TEST_F(SchedulePass, ValuesAreReleasedAtTheirLastUse) {
  // %1 = matmul %0 %0, %2 = matmul %1 %0, %3 = matmul %2 %2
  const Schedule schedule = planned([&]() -> Tensors {
    const Tensor cube = x.matmul(x).matmul(x);
    return {cube.matmul(cube)};
  });
  EXPECT_THAT(schedule.tasks[0].releases, IsEmpty());
  EXPECT_THAT(schedule.tasks[1].releases, ElementsAre(1, 0));
  EXPECT_THAT(schedule.tasks[2].releases, ElementsAre(2));
}

TEST_F(SchedulePass, AResultOverwritesAnInputThatDies) {
  const Schedule schedule =
      planned([&]() -> Tensors { return {x.matmul(x).relu()}; });
  EXPECT_EQ(schedule.tasks[1].outputs[0].reuses,
            schedule.tasks[0].outputs[0].ref.value);
}

TEST_F(SchedulePass, AnUpdatedStorageKeepsItsOwnBuffer) {
  // %1 = exp %0, %3 = add %2 %1
  const Schedule schedule =
      planned([&]() -> Tensors { return {y.add_(x.exp())}; });
  EXPECT_EQ(schedule.tasks[0].outputs[0].reuses, 2);
}

TEST_F(SchedulePass, AStorageKeepsAValueUntilItHasTheNext) {
  // %1 = exp %0, %2 = matmul %1 %1, %3 = copy %2
  const Schedule schedule = planned([&]() -> Tensors {
    const Tensor powers = x.exp();
    return {x.copy_(powers.matmul(powers))};
  });
  EXPECT_EQ(schedule.tasks[0].outputs[0].reuses, kNone);
  EXPECT_THAT(schedule.tasks[0].releases, IsEmpty());
  EXPECT_EQ(schedule.tasks[2].outputs[0].reuses, 0);
}

TEST_F(SchedulePass, AnInputIsNotOverwrittenBeforeItHasBeenRead) {
  const Schedule later =
      planned([&]() -> Tensors { return {x.exp(), x.sin()}; });
  EXPECT_EQ(later.tasks[0].outputs[0].reuses, kNone);
  EXPECT_EQ(later.tasks[0].outputs[1].reuses, 0);
  const Schedule elsewhere =
      planned([&]() -> Tensors { return {x + x.transpose(0, 1)}; });
  EXPECT_EQ(elsewhere.tasks[0].outputs[0].reuses, kNone);
}

TEST_F(SchedulePass, AWriteToAPartIsInPlaceUnlessItReadsAnotherPart) {
  const Schedule own =
      planned([&]() -> Tensors { return {x.select(0, 1).mul_(2)}; });
  EXPECT_EQ(own.tasks[0].outputs[0].reuses, 0);
  const Schedule shifted = planned(
      [&]() -> Tensors { return {y.narrow(0, 1, 5).add_(y.narrow(0, 0, 5))}; });
  EXPECT_EQ(ops_by_task(shifted), "add copy");
  EXPECT_EQ(shifted.tasks[0].outputs[0].reuses, kNone);
}

}  // namespace
}  // namespace tandem::internal::compiler
