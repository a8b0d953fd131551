// The tuning passes on a made-up device, whose limits are all that they know.
#include "autograd/factories.h"
#include "autograd/ops.h"
#include "compiler/compile.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/test_graphs.h"
#include "compiler/passes/tuning/tuning.h"
#include "gtest/gtest.h"

namespace tandem::internal::compiler {
namespace {

class MadeUpLimits : public testing::Test {
 protected:
  MadeUpLimits() { limits = {}; }

  static const DeviceLimits& made_up(Device /*device*/) { return limits; }

  static std::string by_rows(const Graph& graph) {
    return ops_by_task(fuse_rows(fuse(graph), made_up));
  }

  static inline DeviceLimits limits;
  const Tensor x = ones({4, 6});
  const Tensor w = ones({6, 6});
};

TEST_F(MadeUpLimits, SayHowManyRowsAndHowLong) {
  const Graph graph = record([&]() -> Tensors { return {x / x.sum(1, true)}; });
  limits = {.min_rows = 4, .max_row_elements = 6};
  EXPECT_EQ(by_rows(graph), "sum; div");
  limits = {.min_rows = 5, .max_row_elements = 6};
  EXPECT_EQ(by_rows(graph), "sum | div");
  limits = {.min_rows = 4, .max_row_elements = 5};
  EXPECT_EQ(by_rows(graph), "sum | div");
}

TEST_F(MadeUpLimits, SayWhetherAStageMayReduceAcrossRows) {
  const Graph graph =
      record([&]() -> Tensors { return {(x / x.sum(1, true)).sum(0)}; });
  limits = {.max_row_elements = 6};
  EXPECT_EQ(by_rows(graph), "sum | div sum");
  limits.reduces_across_rows = true;
  EXPECT_EQ(by_rows(graph), "sum; div sum");
}

TEST_F(MadeUpLimits, SayHowARoutineSplitsIntoRows) {
  const Graph graph =
      record([&]() -> Tensors { return {matmul(x, w) + w[0]}; });
  limits = {.max_row_elements = 12, .max_weight_elements = 36};
  EXPECT_EQ(by_rows(graph), "matmul | add");
  limits.row_cuts = [](const OpSpec&) {
    return std::vector<RowCut>{{8, {3, 0, 3}}, {4, {6, 0, 6}}, {3, {8, 0, 8}}};
  };
  const Schedule schedule = fuse_rows(fuse(graph), made_up);
  ASSERT_EQ(ops_by_task(schedule), "matmul; add");
  EXPECT_EQ(schedule.tasks[0].stages[0].cut.rows, 4);
  limits.max_weight_elements = 35;
  EXPECT_EQ(by_rows(graph), "matmul | add");
}

TEST_F(MadeUpLimits, SayWhichKernelsShareALaunch) {
  const Schedule updates =
      fuse(record([&]() -> Tensors { return {x.add_(1), w.mul_(2)}; }));
  const auto batched = [&] {
    return ops_by_task(batch_small_kernels(updates, made_up));
  };
  EXPECT_EQ(batched(), "add | mul");
  limits = {.batches_updates = true};
  EXPECT_EQ(batched(), "add; mul");
  limits = {.max_small_elements = 36,
            .max_small_cost = 1000,
            .max_small_input_bytes = 144};
  EXPECT_EQ(batched(), "add; mul");
}

TEST_F(MadeUpLimits, SayWhetherProductsAreMergedOrPacked) {
  const Graph graph = record([&]() -> Tensors {
    return {matmul(w, w) + matmul(w, w) + matmul(w, w) + matmul(w, w)};
  });
  EXPECT_EQ(to_string(pack_weights(merge_products(graph, made_up), made_up)),
            to_string(graph));
  limits.max_merged_depth = 24;
  EXPECT_EQ(ops_by_task(fuse(merge_products(graph, made_up))), "matmul_sum");
  limits.packed_type = [](const OpSpec&) {
    return std::optional(OperandType{.layout = row_major({1, 6, 7})});
  };
  const Graph packed = pack_weights(graph, made_up);
  EXPECT_EQ(packed.nodes[0].spec.op, Op::kPackMatrix);
  EXPECT_EQ(packed.values.back().size, 42);
}

TEST_F(MadeUpLimits, SayWhetherAKernelComputesAValueAgain) {
  const Tensor other = ones({4, 6});
  const auto tasks = [&](const std::function<Tensors()>& body) {
    return ops_by_task(recompute_in_readers(fuse(record(body)), made_up));
  };
  // The last kernel reads x anyway.
  const auto gated = [&]() -> Tensors {
    const Tensor y = x.exp();
    return {matmul(y, w) * y - x};
  };
  EXPECT_EQ(tasks(gated), "exp | matmul | mul sub");
  limits = {.max_recomputing_instructions = 3};
  EXPECT_EQ(tasks(gated), "exp | matmul | exp mul sub");
  limits.max_recomputing_instructions = 2;
  EXPECT_EQ(tasks(gated), "exp | matmul | mul sub");

  limits.max_recomputing_instructions = 9;
  // To read x in place of y gains nothing, unless y then need not be stored.
  EXPECT_EQ(tasks([&]() -> Tensors {
              const Tensor y = x.exp();
              return {matmul(y, w) * y};
            }),
            "exp | matmul | mul");
  const Schedule unstored = recompute_in_readers(fuse(record([&]() -> Tensors {
                                                   const Tensor y = x.exp();
                                                   return {y / y.sum()};
                                                 })),
                                                 made_up);
  EXPECT_EQ(ops_by_task(unstored), "exp sum | exp div");
  EXPECT_EQ(unstored.tasks[0].outputs.size(), 1);
  // Two inputs in place of one, and an input that has been overwritten.
  EXPECT_EQ(tasks([&]() -> Tensors {
              const Tensor y = x * other;
              return {y / y.sum()};
            }),
            "mul sum | div");
  EXPECT_EQ(tasks([&]() -> Tensors {
              const Tensor y = x.exp(), total = y.sum();
              return {matmul(x.add_(total), w), y / total};
            }),
            "exp sum | add | matmul | div");
}

TEST_F(MadeUpLimits, SayHowFarApartAMatmulsRowsShouldBe) {
  // The distances between the rows of the first product, the sum, and the last.
  const auto pitches = [&](Tensor (*between)(const Tensor&), bool keeps_sum) {
    const Graph graph = pad_rows(record([&]() -> Tensors {
                                   const Tensor sum = between(matmul(x, w));
                                   const Tensor last = matmul(sum, w);
                                   return {keeps_sum ? sum : last, last};
                                 }),
                                 made_up);
    const OpSpec& last = graph.nodes.back().spec;
    return Shape{graph.nodes[0].spec.output().layout.strides[1],
                 last.inputs[0].layout.strides[1],
                 last.output().layout.strides[1]};
  };
  const auto add = [](const Tensor& y) { return y + 1; };
  EXPECT_EQ(pitches(add, false), Shape({6, 6, 6}));
  limits.leading_multiple = [](const OpSpec&) { return int64_t{4}; };
  EXPECT_EQ(pitches(add, false), Shape({8, 8, 6}));
  EXPECT_EQ(pitches(add, true), Shape({8, 6, 6}));
  // No strides reach the padded rows as one vector, or through another routine.
  EXPECT_EQ(
      pitches([](const Tensor& y) { return (y.flatten() + 1).view({4, 6}); },
              false),
      Shape({6, 6, 6}));
  EXPECT_EQ(pitches([](const Tensor& y) { return y.cumsum(1); }, false),
            Shape({6, 6, 6}));
  // A reduction and an integer product write their results densely.
  EXPECT_EQ(pitches([](const Tensor& y) { return y.expand({2, 4, 6}).sum(0); },
                    false),
            Shape({8, 6, 6}));
  const Tensor whole = w.to(DType::kInt64);
  const Graph mixed = pad_rows(record([&]() -> Tensors {
                                 return {matmul(matmul(whole, whole).to(w), w)};
                               }),
                               made_up);
  EXPECT_EQ(mixed.nodes[0].spec.output().layout.strides[1], 6);
}

TEST(Tuning, IsAnOptionOfEachCompiledFunction) {
  const Tensor x = ones({32, 1000});
  const auto f = [&] { return x / x.sum(1, true); };
  auto tuned = compile(f), plain = compile(f, {.tuning = false});
  tuned();
  plain();
  EXPECT_EQ(tuned.stats().kernel_launches, 1);
  EXPECT_EQ(plain.stats().kernel_launches, 2);
}

}  // namespace
}  // namespace tandem::internal::compiler
