// Which kernels share a launch, and that they still compute what eager ops do.
#include <random>

#include "autograd/factories.h"
#include "autograd/function.h"
#include "autograd/grad.h"
#include "autograd/ops.h"
#include "compiler/compile.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/test_graphs.h"
#include "compiler/passes/tuning/tuning.h"
#include "gtest/gtest.h"
#include "tensor/memory.h"

namespace tandem::internal::compiler {
namespace {

using Body = std::function<Tensors()>;

Tensor soft(const Tensor& x, int64_t dim) {
  const Tensor powers = (x - x.amax(dim, true)).exp();
  return powers / powers.sum(dim, true);
}

std::string by_rows(const Body& body) {
  return ops_by_task(fuse_rows(fuse(record(body))));
}

std::string batched(const Body& body) {
  return ops_by_task(batch_small_kernels(fuse(record(body))));
}

TEST(FuseRows, ASoftmaxIsOneTaskThatStoresOnlyItsResult) {
  const Tensor x = ones({32, 1000});
  const Schedule before =
      fuse(record([&]() -> Tensors { return {soft(x, 1)}; }));
  EXPECT_EQ(ops_by_task(before), "max | sub exp sum | div");
  const Schedule after = plan_memory(fuse_rows(before));
  EXPECT_EQ(ops_by_task(after), "max; sub exp sum; div");
  const Task& task = after.tasks[0];
  EXPECT_EQ(task.rows, 32);
  ASSERT_EQ(task.inputs.size(), 1);
  ASSERT_EQ(task.outputs.size(), 1);
  EXPECT_EQ(task.outputs[0].reuses, task.inputs[0].value);
}

TEST(FuseRows, AStageMayNeedNoOtherRows) {
  const Tensor x = ones({128, 128});
  EXPECT_EQ(by_rows([&]() -> Tensors { return {soft(x, 0)}; }),
            "max | sub exp sum | div");
  EXPECT_EQ(by_rows([&]() -> Tensors { return {x - x.sum(1)}; }), "sum | sub");
  EXPECT_EQ(by_rows([&]() -> Tensors { return {x + x.exp().transpose(0, 1)}; }),
            "exp | add");
}

TEST(FuseRows, RowsMustBeManyAndFitInACache) {
  for (const Tensor& x : {ones({4, 10'000}), ones({16, 140'000})}) {
    EXPECT_EQ(by_rows([&]() -> Tensors { return {soft(x, 1)}; }),
              "max | sub exp sum | div");
  }
}

TEST(FuseRows, SmallKernelsStepAside) {
  const Tensor x = ones({128, 128}), other = ones({3});
  EXPECT_EQ(by_rows([&]() -> Tensors {
              const Tensor peaks = x.amax(1, true);
              const Tensor columns = x.sum(0).sqrt();
              const Tensor unrelated = other.sin();
              return {x - peaks, columns, unrelated};
            }),
            "sin | max sum; sub | sqrt");
}

TEST(FuseRows, AnInputIsNotOverwrittenWhileOtherRowsNeedIt) {
  const Tensor x = ones({128, 128}), y = ones({128, 128});
  const Schedule schedule = plan_memory(fuse_rows(fuse(record([&]() -> Tensors {
    return {x.sub_((y * x.transpose(0, 1)).sum(1, true))};
  }))));
  ASSERT_EQ(ops_by_task(schedule), "mul sum; sub");
  const Task& task = schedule.tasks[0];
  EXPECT_EQ(task.outputs[0].reuses, task.inputs[0].value);  // That is y.
}

TEST(BatchSmallKernels, KernelsWaitUntilAnotherTaskNeedsThem) {
  const Tensor x = ones({6, 6}), a = ones({3}), b = ones({5});
  const Body body = [&]() -> Tensors {
    a.add_(1);
    const Tensor product = (x / x.sum()).matmul(x);
    b.mul_(2);
    return {product};
  };
  EXPECT_EQ(ops_by_task(fuse(record(body))), "add | sum | div | matmul | mul");
  EXPECT_EQ(batched(body), "sum; div | matmul | add; mul");
  const Schedule schedule =
      plan_memory(batch_small_kernels(fuse(record(body))));
  EXPECT_EQ(schedule.tasks[0].outputs.size(), 1);
  for (const Task::Output& output : schedule.tasks[2].outputs) {
    EXPECT_EQ(output.reuses, schedule.values[output.ref.value].storage);
  }
}

TEST(BatchSmallKernels, AStageDoesNotReadPartOfAnothersResult) {
  const Tensor x = ones({6, 6});
  EXPECT_EQ(batched([&]() -> Tensors { return {x.exp().select(0, 1).sin()}; }),
            "exp | sin");
}

TEST(BatchSmallKernels, WaitingKernelsHoldLittleMemory) {
  const Tensor x = ones({64, 64});
  auto sum = compile([&] {
    Tensor total = x;
    for (int i = 0; i < 100; ++i) {
      total = total + (x * i).matmul(x).tanh();
    }
    return total;
  });
  const int64_t before = memory_stats().live_bytes;
  reset_peak_memory();
  sum();
  EXPECT_LT(memory_stats().peak_bytes - before, 20 * x.numel() * 4);
}

TEST(FuseRows, ResultsEqualEagersBitForBit) {
  manual_seed(0);
  std::mt19937 rng(0);
  for (const int64_t columns : {3, 8, 65, 128, 300, 513, 5000, 50'000}) {
    const auto rows = static_cast<int64_t>(16 + 40'000 / columns + rng() % 7);
    const Tensor x = randn({rows, columns}, {.requires_grad = true});
    const Tensor w = randn({columns}, {.requires_grad = true});
    const Body body = [&] {
      manual_seed(1);
      const Tensor centered = x - x.mean(1, true);
      const Tensor y =
          centered * (centered.square().mean(1, true) + 1e-5).rsqrt() * w;
      const Tensor z =
          (y + rand({rows, columns})).log_softmax(1) * x.softmax(1);
      Tensors results = grad({z.sum()}, {x, w});
      results.push_back(z.detach());
      return results;
    };
    auto compiled = compile(body);
    const Tensors expected = body(), actual = compiled();
    EXPECT_NE(compiled.explain().find("row by row"), std::string::npos);
    for (size_t i = 0; i < expected.size(); ++i) {
      EXPECT_EQ((actual[i] != expected[i]).sum().item<int64_t>(), 0)
          << columns << " columns, result " << i;
    }
  }
}

}  // namespace
}  // namespace tandem::internal::compiler
