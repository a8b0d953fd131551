#include "compiler/passes/fuse_epilogues.h"

#include "autograd/factories.h"
#include "autograd/ops.h"
#include "compiler/passes/fuse.h"
#include "compiler/passes/fuse_rows.h"
#include "compiler/passes/plan_memory.h"
#include "compiler/passes/test_graphs.h"
#include "gtest/gtest.h"

namespace tandem::internal::compiler {
namespace {

using Body = std::function<Tensors()>;

class FuseEpilogues : public testing::Test {
 protected:
  static Schedule fused(const Body& body) {
    return plan_memory(fuse_epilogues(fuse_rows(fuse(record(body)))));
  }

  const Tensor x = ones({256, 256});
  const Tensor w = ones({256, 256});
  const Tensor bias = ones({256});
};

TEST_F(FuseEpilogues, ALayerIsOneTaskThatStoresOnlyItsResult) {
  const Body body = [&]() -> Tensors { return {(matmul(x, w) + bias).relu()}; };
  EXPECT_EQ(ops_by_task(fuse(record(body))), "matmul | add relu");
  const Schedule after = fused(body);
  EXPECT_EQ(ops_by_task(after), "matmul; add relu");
  EXPECT_EQ(after.tasks[0].outputs.size(), 1);
}

TEST_F(FuseEpilogues, NothingIsWrittenOverTheRoutinesInputs) {
  const Schedule after =
      fused([&]() -> Tensors { return {w.add_(matmul(x, w))}; });
  EXPECT_EQ(ops_by_task(after), "matmul; add");
  EXPECT_EQ(after.tasks[0].outputs[0].reuses, kNone);
}

TEST_F(FuseEpilogues, ARoutineWaitsForItsEpilogue) {
  const Schedule after = fused([&]() -> Tensors {
    const Tensor product = matmul(x, w);
    const Tensor other = matmul(x.transpose(0, 1), w);
    return {other, product, product.sum(0)};
  });
  EXPECT_EQ(ops_by_task(after), "matmul | matmul; sum");
  EXPECT_EQ(after.tasks[1].outputs.size(), 2);
}

TEST_F(FuseEpilogues, AGroupHasOneRoutineAndNeedsNoOtherRows) {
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
