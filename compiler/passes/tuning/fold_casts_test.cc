// fold_casts, as a before and an after.
#include "autograd/factories.h"
#include "autograd/ops.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/test_graphs.h"
#include "compiler/passes/tuning/tuning.h"
#include "gtest/gtest.h"

namespace tandem::internal::compiler {
namespace {

const DeviceLimits& rounding_matmuls(Device /*device*/) {
  static constexpr DeviceLimits kLimits{
      .rounds_float32 = [](const OpSpec& op) { return op.op == Op::kMatmul; }};
  return kLimits;
}

class FoldCasts : public testing::Test {
 protected:
  static std::string folded(const Graph& graph) {
    return to_string(fold_casts(graph, rounding_matmuls));
  }
  static bool stays(const std::function<Tensors()>& body) {
    const Graph graph = record(body);
    return folded(graph) == to_string(graph);
  }

  // One row, since every processor multiplies that without widening it.
  const Tensor x = ones({1, 16}, {DType::kBFloat16});
  const Tensor w = ones({16, 16});
};

TEST_F(FoldCasts, AProductReadsAWeightAndWritesAGradient) {
  const Graph graph = record([&]() -> Tensors {
    return {matmul(x, w.to(DType::kBFloat16)).to(DType::kFloat32)};
  });
  EXPECT_EQ(to_string(graph),
            "%1 = copy %0\n%3 = matmul %2 %1\n%4 = copy %3\nreturn %4");
  EXPECT_EQ(folded(graph), "%4 = matmul %2 %0\nreturn %4");
}

TEST_F(FoldCasts, KeepsACastThatOthersNeed) {
  EXPECT_TRUE(stays([&]() -> Tensors {
    const Tensor half = w.to(DType::kBFloat16);
    return {matmul(x, half), half};
  }));
  EXPECT_TRUE(stays([&]() -> Tensors {
    const Tensor half = w.to(DType::kBFloat16);
    return {matmul(x, half), half.sum()};
  }));
  EXPECT_TRUE(stays([&]() -> Tensors {
    const Tensor product = matmul(x, x.expand({16, 16}));
    return {product.to(DType::kFloat32), product + 1};
  }));
}

TEST_F(FoldCasts, KeepsACastThatFusesOrServesManyProducts) {
  EXPECT_TRUE(stays([&]() -> Tensors {
    return {matmul(x, (w + 1).to(DType::kBFloat16)).to(DType::kFloat32) + 1};
  }));
  EXPECT_TRUE(stays([&]() -> Tensors {
    const Tensor half = w.to(DType::kBFloat16);
    Tensor state = x;
    for (int step = 0; step < 5; ++step) {
      state = matmul(state, half);
    }
    return {state};
  }));
}

TEST_F(FoldCasts, KeepsACastOfAWeightThatIsThenUpdated) {
  EXPECT_TRUE(stays([&]() -> Tensors {
    const Tensor weight = w, half = weight.to(DType::kBFloat16);
    weight.add_(1);
    return {matmul(x, half)};
  }));
}

}  // namespace
}  // namespace tandem::internal::compiler
