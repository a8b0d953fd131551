// The passes from graph to graph, each as a before and an after.
#include "autograd/factories.h"
#include "autograd/function.h"
#include "autograd/ops.h"
#include "autograd/tape/tensor_impl.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/test_graphs.h"
#include "compiler/passes/tuning/tuning.h"
#include "gtest/gtest.h"
#include "tensor/ops/ops.h"

namespace tandem::internal::compiler {
namespace {

class GraphPass : public testing::Test {
 protected:
  const Tensor x = ones({4, 4});
  const Tensor y = ones({4, 4});
};

TEST_F(GraphPass, RecordingTurnsWritesIntoNewValuesAndViewsIntoRefs) {
  const Graph graph = record([&]() -> Tensors {
    x.narrow(0, 1, 2).mul_(3);
    return {x.transpose(0, 1) + y};
  });
  EXPECT_EQ(to_string(graph),
            "%1[$0] = mul %0[$0] $1 over %0\n"
            "%3 = add %1 %2\n"
            "return %1 %3");
}

TEST_F(GraphPass, DeadCodeGoes) {
  const Graph graph = record([&]() -> Tensors {
    x.exp().sum();
    return {x.sin()};
  });
  EXPECT_EQ(to_string(graph),
            "%1 = exp %0\n%2 = sum %1\n%3 = sin %0\nreturn %3");
  EXPECT_EQ(to_string(eliminate_dead_code(graph)), "%3 = sin %0\nreturn %3");
}

TEST_F(GraphPass, AnOverwrittenValueIsDead) {
  const Graph graph = record([&]() -> Tensors { return {x.exp().fill_(2)}; });
  EXPECT_EQ(to_string(eliminate_dead_code(graph)), "%2 = copy $0\nreturn %2");
}

TEST_F(GraphPass, ARoutineLivesIfAnyOfItsOutputsDoes) {
  const Graph graph = record([&]() -> Tensors {
    y.max(1);
    return {x.argmax(1)};
  });
  EXPECT_EQ(to_string(eliminate_dead_code(graph)),
            "%4 %5 = extremum %3\nreturn %5");
}

TEST_F(GraphPass, RoutinesMergeOnlyIfTheirAttributesAgree) {
  const Graph graph = record([&]() -> Tensors {
    const Tensor peaks = x.max(1).values;
    const Tensor places = x.argmax(1);
    const Tensor dips = x.min(1).values;
    return {peaks * places - dips};
  });
  EXPECT_EQ(to_string(eliminate_common_subexpressions(graph)),
            "%1 %2 = extremum %0\n%5 %6 = extremum %0\n"
            "%7 = mul %1 %2\n%8 = sub %7 %5\nreturn %8");
}

TEST_F(GraphPass, ACheckIsNeverDead) {
  const Graph graph = record([&]() -> Tensors {
    check_range(array_of(arange(3)), {"label", 0, 1});
    return {};
  });
  EXPECT_EQ(to_string(eliminate_dead_code(graph)),
            "%0 = iota\n%1 = check_range %0\nreturn");
}

TEST_F(GraphPass, ACheckWaitsForTheLatestWritesToWhatSurvives) {
  const Graph graph = record([&]() -> Tensors {
    x.add_(y.exp()).mul_(y);
    check_range(array_of(arange(3)), {"label", 0, 1});
    return {x.zero_()};
  });
  EXPECT_EQ(to_string(eliminate_dead_code(graph)),
            "%5 = iota\n%6 = check_range %5\n%7 = copy $0\nreturn %7");
  EXPECT_EQ(to_string(eliminate_dead_code(settle_before_checks(graph))),
            "%1 = exp %0\n%3 = add %2 %1\n%4 = mul %3 %0\n%5 = iota\n"
            "%6 = check_range %5 after %4\n%7 = copy $0\nreturn %7");
}

TEST_F(GraphPass, RepeatedWorkIsDoneOnce) {
  const Graph graph = record([&]() -> Tensors {
    const Tensor first = x.exp().sin();
    return {first + x.exp().sin()};
  });
  EXPECT_EQ(to_string(graph),
            "%1 = exp %0\n%2 = sin %1\n%3 = exp %0\n%4 = sin %3\n%5 = add %2 "
            "%4\nreturn %5");
  EXPECT_EQ(to_string(eliminate_common_subexpressions(graph)),
            "%1 = exp %0\n%2 = sin %1\n%5 = add %2 %2\nreturn %5");
}

TEST_F(GraphPass, LookalikesStayApart) {
  for (const Graph& graph : {
           record([&]() -> Tensors { return {x.exp(), x.exp()}; }),
           record([&]() -> Tensors { return {x * 2 + x * 2}; }),
           record([&]() -> Tensors { return {x.sum(0) + x.sum(1)}; }),
           record([&]() -> Tensors {
             return {x.select(0, 1).exp() + x.select(0, 1).exp()};
           }),
       }) {
    EXPECT_EQ(to_string(eliminate_common_subexpressions(graph)),
              to_string(graph));
  }
}

TEST_F(GraphPass, ACloneIsReadFromItsOriginalUnlessTheyCouldDiffer) {
  const auto forwarded = [](const std::function<Tensors()>& body) {
    return to_string(forward_copies(record(body)));
  };
  EXPECT_EQ(forwarded([&]() -> Tensors { return {x.clone().clone().exp()}; }),
            "%3 = exp %0\nreturn %3");
  for (const auto& body : std::vector<std::function<Tensors()>>{
           [&]() -> Tensors { return {x.clone()}; },
           [&]() -> Tensors { return {x.t().contiguous().exp()}; },
           [&]() -> Tensors { return {x.to(DType::kInt32) + 1}; },
           [&]() -> Tensors { return {x.clone().add_(1).exp()}; },
           [&]() -> Tensors {
             const Tensor before = x.clone();
             return {x.add_(1) * before};
           }}) {
    EXPECT_EQ(forwarded(body), to_string(record(body)));
  }
  // Both clones become one, which the write to the second then starts from.
  const Graph merged = eliminate_common_subexpressions(record([&]() -> Tensors {
    const Tensor read = x.clone(), written = x.clone();
    written[0].fill_(2);
    return {read * written};
  }));
  EXPECT_EQ(to_string(forward_copies(merged)), to_string(merged));
}

TEST_F(GraphPass, ScalarOpsWaitForTheirFirstReader) {
  const Graph graph = record([&]() -> Tensors {
    const Tensor mean = x.mean();
    const Tensor loss = -mean;
    const Tensor other = y.exp();
    return {loss, other - mean};
  });
  EXPECT_EQ(to_string(graph),
            "%1 = sum %0\n%2 = div %1 $0\n%3 = neg %2\n%5 = exp %4\n%6 = sub "
            "%5 %2\nreturn %3 %6");
  EXPECT_EQ(to_string(delay_scalar_ops(graph)),
            "%1 = sum %0\n%5 = exp %4\n%2 = div %1 $0\n%6 = sub %5 %2\n%3 = "
            "neg %2\nreturn %3 %6");
}

TEST_F(GraphPass, EachReaderRecomputesACheapOp) {
  const Graph graph = record([&]() -> Tensors {
    const Tensor shifted = x - 1;
    return {shifted / shifted.sum()};
  });
  EXPECT_EQ(to_string(graph),
            "%1 = sub %0 $0\n%2 = sum %1\n%3 = div %1 %2\nreturn %3");
  EXPECT_EQ(
      to_string(eliminate_dead_code(duplicate_cheap_ops(graph))),
      "%4 = sub %0 $0\n%2 = sum %4\n%5 = sub %0 $0\n%3 = div %5 %2\nreturn %3");
}

TEST_F(GraphPass, ALargeSigmoidIsRecomputedPastARoutineIfItsInputIsKept) {
  const auto sigmoids = [](int64_t rows, bool keeps_input) {
    const Tensor a = ones({rows, 4}), w = ones({4, 4});
    const Graph graph =
        eliminate_dead_code(duplicate_cheap_ops(record([&]() -> Tensors {
          const Tensor gate = a.sigmoid();
          const Tensor later = (a * gate).matmul(w) * gate;
          return {keeps_input ? later * a : later};
        })));
    return std::ranges::count(
        graph.nodes, Op::kSigmoid,
        [](const Graph::Node& node) { return node.spec.op; });
  };
  EXPECT_EQ(sigmoids(1 << 18, true), 2);
  EXPECT_EQ(sigmoids(1 << 18, false), 1);
  EXPECT_EQ(sigmoids(1 << 8, true), 1);
}

TEST_F(GraphPass, NothingIsRecomputedAtALoss) {
  const auto normalized = [](const Tensor& t) { return t / t.sum(); };
  for (const Graph& graph : {
           record([&]() -> Tensors { return {normalized(x.exp())}; }),
           record([&]() -> Tensors { return {normalized(x + y)}; }),
           record([&]() -> Tensors {
             const Tensor stored = x - 1;
             return {normalized(stored), stored.matmul(y)};
           }),
       }) {
    EXPECT_EQ(to_string(duplicate_cheap_ops(graph)), to_string(graph));
  }
}

}  // namespace
}  // namespace tandem::internal::compiler
