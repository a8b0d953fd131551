#include <memory>
#include <utility>
#include <vector>

#include "autograd/factories.h"
#include "autograd/grad.h"
#include "autograd/ops.h"
#include "autograd/tape/node_group.h"
#include "autograd/tape/tracking.h"
#include "compiler/compile.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensor/memory.h"

namespace tandem::internal {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAre;

Tensor leaf() { return ones({256}, {.requires_grad = true}); }
Node* node_of(const Tensor& tensor) { return gradient_edge(tensor).node.get(); }

// What the engine is told that a gradient from this output can reach.
std::vector<Node*> boundary_of(const Tensor& output) {
  const Node& node = *node_of(output);
  std::vector<Node*> nodes;
  const auto reached = node.group->inputs_reached(node);
  for (const ResultRef& input : reached.value_or(RecycledVector<ResultRef>())) {
    nodes.push_back(input.node);
  }
  return nodes;
}

Tensor judge(const Tensor& fake, const Tensor& weight) {
  return (fake.detach() * weight).sum();
}

TEST(FusedNode, ADetachedInputIsOutsideTheBoundaryLeafOrNot) {
  const Tensor weight = leaf();
  auto compiled = compile(judge);
  for (const Tensor& fake : {leaf(), leaf().exp()}) {
    const Tensor loss = compiled(fake, weight);
    EXPECT_THAT(boundary_of(loss), ElementsAre(node_of(weight)));
    EXPECT_THAT(compiled.explain(), HasSubstr("argument 0 -- detached"));
  }
}

TEST(FusedNode, AnInputThatIsAlsoUsedAttachedIsInside) {
  const Tensor fake = leaf().exp();
  const Tensor weight = leaf();
  const Tensor loss =
      compile([&] { return judge(fake, weight) + fake.sum(); })();
  EXPECT_THAT(boundary_of(loss),
              UnorderedElementsAre(node_of(fake), node_of(weight)));
}

TEST(FusedNode, ADetachedInputsHistoryIsFreedOnceTheCallerDropsIt) {
  const Tensor source = leaf();
  const Tensor weight = leaf();
  Tensor fake = source.exp().sin();  // Saves the result of exp.
  const std::weak_ptr<Node> history = gradient_edge(fake).node;
  auto compiled = compile(judge);
  const Tensor loss = compiled(fake, weight);

  const int64_t before = memory_stats().live_bytes;
  fake = Tensor();
  EXPECT_TRUE(history.expired());
  EXPECT_EQ(before - memory_stats().live_bytes, 256 * sizeof(float));
  loss.backward();
  EXPECT_TRUE(weight.grad().defined());
  EXPECT_FALSE(source.grad().defined());
}

TEST(FusedNode, OutputsShareOneNodeButNotOneBoundary) {
  const Tensor a = leaf();
  const Tensor b = leaf();
  const auto [p, q] =
      compile([&] { return std::pair(a.sin().sum(), (b * b).sum()); })();
  EXPECT_EQ(node_of(p)->group, node_of(q)->group);
  EXPECT_THAT(boundary_of(p), ElementsAre(node_of(a)));
  EXPECT_THAT(boundary_of(q), ElementsAre(node_of(b)));
}

TEST(FusedNode, APassThatDoesNotNeedItLeavesItAlone) {
  const Tensor fake = leaf();
  const Tensor weight = leaf();
  auto compiled = compile(judge);
  const Tensor loss = compiled(fake, weight);
  const int64_t launches = compiled.stats().kernel_launches;
  EXPECT_FALSE(grad({loss}, {fake})[0].defined());
  EXPECT_EQ(compiled.stats().kernel_launches, launches);
  loss.backward();  // It has not been freed.
  EXPECT_GT(compiled.stats().kernel_launches, launches);
}

TEST(FusedNode, ItsBackwardPassIsFused) {
  const Tensor x = leaf();
  auto compiled = compile([&] { return (x.tanh() * x.sin()).exp(); });
  const Tensor y = compiled();
  const CompileStats forward = compiled.stats();
  y.backward({ones({256})});
  EXPECT_EQ(forward.kernel_launches, 1);
  EXPECT_GE(compiled.stats().recorded_ops - forward.recorded_ops, 8);
  // The gradient that meets at x is summed inside, too.
  EXPECT_EQ(compiled.stats().kernel_launches, 2);
}

}  // namespace
}  // namespace tandem::internal
