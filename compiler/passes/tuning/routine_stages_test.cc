// Routines as stages of a group that goes row by row.
#include "autograd/conv.h"
#include "autograd/factories.h"
#include "autograd/ops.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/test_graphs.h"
#include "compiler/passes/tuning/tuning.h"
#include "gtest/gtest.h"

namespace tandem::internal::compiler {
namespace {

using Body = std::function<Tensors()>;

class RoutineStages : public testing::Test {
 protected:
  static Schedule fused(const Body& body) {
    return plan_memory(fuse_rows(fuse(record(body))));
  }

  const Tensor x = ones({256, 256});
  const Tensor w = ones({256, 256});
  const Tensor bias = ones({256});
};

TEST_F(RoutineStages, ALayerIsOneTaskThatStoresOnlyItsResult) {
  const Body body = [&]() -> Tensors { return {(matmul(x, w) + bias).relu()}; };
  EXPECT_EQ(ops_by_task(fuse(record(body))), "matmul | add relu");
  const Schedule after = fused(body);
  EXPECT_EQ(ops_by_task(after), "matmul; add relu");
  EXPECT_EQ(after.tasks[0].outputs.size(), 1);
}

TEST_F(RoutineStages, NothingIsWrittenOverTheRoutinesInputs) {
  const Schedule after =
      fused([&]() -> Tensors { return {w.add_(matmul(x, w))}; });
  EXPECT_EQ(ops_by_task(after), "matmul; add");
  EXPECT_EQ(after.tasks[0].outputs[0].reuses, kNone);
}

// The convolution may run out of memory when some images have been written.
TEST_F(RoutineStages, AGroupThatCanFailMidwayKeepsATensorsOldValue) {
  const Tensor images = ones({32, 128, 128, 3}).permute({0, 3, 1, 2});
  const Tensor filters = ones({8, 3, 3, 3}).permute({0, 3, 1, 2});
  const Schedule after = fused([&]() -> Tensors {
    return {nn::conv2d(images.add_(1), filters, {}, {.padding = 1})};
  });
  ASSERT_EQ(ops_by_task(after), "add; conv");
  EXPECT_EQ(after.tasks[0].outputs[0].reuses, kNone);
}

TEST_F(RoutineStages, AResultThatIsReadLaterIsStoredToo) {
  const Schedule after = fused([&]() -> Tensors {
    const Tensor other = matmul(x.transpose(0, 1), w);
    const Tensor product = matmul(x, w);
    return {other, product, product.sum(0)};
  });
  EXPECT_EQ(ops_by_task(after), "matmul | matmul; sum");
  EXPECT_EQ(after.tasks[1].outputs.size(), 2);
}

TEST_F(RoutineStages, ALargeActivationGoesStraightIntoTheNextLayer) {
  const auto layers = [&](int64_t rows, int64_t width) {
    const Tensor input = ones({rows, width}), weight = ones({width, width});
    return ops_by_task(fused([&]() -> Tensors {
      return {matmul(matmul(input, weight).relu(), weight).tanh()};
    }));
  };
  EXPECT_EQ(layers(1024, 128), "matmul; relu | matmul; tanh");
  EXPECT_EQ(layers(4096, 128), "matmul; relu; matmul; tanh");
  EXPECT_EQ(layers(4096, 256), "matmul; relu | matmul; tanh")
      << "their weights would crowd the cache";
}

TEST_F(RoutineStages, AStageNeedsNoOtherRows) {
  EXPECT_EQ(ops_by_task(fused([&]() -> Tensors {
              const Tensor first = matmul(x, w);
              return {first + matmul(w, x)};
            })),
            "matmul | matmul; add");
  EXPECT_EQ(ops_by_task(fused([&]() -> Tensors {
              const Tensor product = matmul(x, w);
              return {product + product.transpose(0, 1)};
            })),
            "matmul | add");
  EXPECT_EQ(ops_by_task(fused([&]() -> Tensors {
              return {matmul(x, w).narrow(0, 1, 200).exp()};
            })),
            "matmul | exp");
}

}  // namespace
}  // namespace tandem::internal::compiler
