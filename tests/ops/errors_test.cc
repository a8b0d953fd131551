// A wrong shape gives a message that opens with the op and shows the shapes.
#include "tests/ops/expect.h"
#include "tests/ops/literals.h"

namespace tandem::test {
namespace {

// The error must come from the call that made it, compiled or not.
void expect_error(std::string_view message,
                  const std::function<void()>& action) {
  EXPECT_TRUE(fails_with(message, action)) << message;
  EXPECT_TRUE(fails_with(message, [&] { compile(action)(); })) << message;
}

TEST(Errors, Arithmetic) {
  const Tensor x = ones({2, 3});
  expect_error("add: shapes [2, 3] and [4] do not broadcast",
               [&] { x + ones({4}); });
  expect_error(
      "add_: cannot write a result of shape [4, 2, 3] to a tensor of shape [2, "
      "3]",
      [&] { x.add_(ones({4, 1, 1})); });
  expect_error("matmul: cannot multiply [2, 3] by [2, 3]",
               [&] { matmul(x, x); });
  expect_error("sum: dimension 2 is out of range for shape [2, 3]",
               [&] { x.sum(2); });
  expect_error("sum: dimensions [1, -1] name one of shape [2, 3] twice",
               [&] { x.sum({1, -1}); });
  expect_error("amax: there is no maximum or minimum over an empty dimension",
               [] { ones({2, 0}).amax(1); });
}

TEST(Errors, Views) {
  const Tensor x = ones({2, 3});
  expect_error("reshape: shape [4, -1] does not fit the 6 elements",
               [&] { x.reshape({4, -1}); });
  expect_error("expand: shape [2, 3] does not broadcast to [4, 3]",
               [&] { x.expand({4, 3}); });
  expect_error("permute: [0, 0] must name each dimension",
               [&] { x.permute({0, 0}); });
  expect_error("narrow: 2 elements from index 2 do not fit",
               [&] { x.narrow(1, 2, 2); });
  expect_error("select: index -3 is out of range", [&] { x.select(0, -3); });
  expect_error("cat: tensor 1 has shape [2, 4]",
               [&] { cat({x, ones({2, 4})}); });
}

TEST(Errors, Windows) {
  const Tensor x = ones({2, 4, 5, 5});
  expect_error(
      "conv2d: input has 4 channels but weight [8, 3, 3, 3] expects 3; input "
      "is [2, 4, 5, 5]",
      [&] { nn::conv2d(x, ones({8, 3, 3, 3})); });
  expect_error("is larger than input [2, 4, 5, 5]",
               [&] { nn::conv2d(x, ones({8, 4, 6, 1})); });
  expect_error("conv2d: bias must be float32 [8]",
               [&] { nn::conv2d(x, ones({8, 4, 1, 1}), ones({4})); });
  expect_error("conv2d: stride must be between",
               [&] { nn::conv2d(x, x, {}, {.stride = 0}); });
  expect_error("conv_transpose2d: output_padding", [&] {
    nn::conv_transpose2d(x, ones({4, 1, 3, 3}), {},
                         {.stride = 2, .output_padding = 2});
  });
  expect_error(
      "max_pool2d: input must be [N, C, H, W] or [C, H, W], but is [5, 5]",
      [] { nn::max_pool2d(ones({5, 5}), 2); });
  expect_error("is more than half of kernel",
               [&] { nn::max_pool2d(x, 2, {.padding = 2}); });
}

TEST(Errors, Linear) {
  const Tensor x = ones({2, 3});
  expect_error("linear: input has 3 features but weight [5, 4] expects 4",
               [&] { nn::linear(x, ones({5, 4})); });
  expect_error("linear: bias [4] does not fit the result, [2, 1]",
               [&] { nn::linear(x, ones({1, 3}), ones({4})); });
  expect_error("linear: input is float64 but weight is float32",
               [&] { nn::linear(x.to(DType::kFloat64), x); });
}

TEST(Errors, Losses) {
  const Tensor x = ones({2, 3});
  expect_error("mse_loss: shapes [2, 3] and [2]",
               [&] { nn::mse_loss(x, ones({2})); });
  expect_error("cross_entropy: logits [2, 3] need integer labels of shape [2]",
               [&] { nn::cross_entropy(x, ones({2})); });
  expect_error("cross_entropy: label 3",
               [&] { nn::cross_entropy(x, full({2}, 3)); });
  expect_error("cross_entropy: label -1",
               [&] { nn::cross_entropy(x, full({2}, -1)); });
  expect_error("the target's shape [3] must equal the input's [2, 3]",
               [&] { nn::binary_cross_entropy_with_logits(x, ones({3})); });
}

TEST(Errors, GroupNormNeedsValues) {
  for (const Shape& shape : {Shape{1, 0, 2}, Shape{1, 2, 0}, Shape{1, 2, 1}}) {
    EXPECT_TRUE(fails_with("has too few values for 2 groups",
                           [&] { nn::group_norm(ones(shape), 2); }));
  }
  EXPECT_EQ(nn::group_norm(ones({0, 2, 2}), 2).numel(), 0);
}

TEST(Errors, OrderingScatteringFactoriesAndEinsum) {
  const Tensor x = ones({2, 3}), places = whole({0, 3});
  const std::pair<const char*, std::function<void()>> mistakes[] = {
      {"topk: k is 4", [&] { x.topk(4); }},
      {"sort: dimension 2 is out of range", [&] { x.sort(2); }},
      {"cumsum: dimension -3 is out of range", [&] { x.cumsum(-3); }},
      {"view: shape [4] does not fit the 6 elements", [&] { x.view({4}); }},
      {"t: takes at most two dimensions", [&] { x.unsqueeze(0).t(); }},
      {"diagonal: dimensions 1 and -1", [&] { x.diagonal({0, 1, -1}); }},
      {"roll: needs a shift for each dimension", [&] { x.roll({1, 2}, 0); }},
      {"unfold: windows of 4", [&] { x.unfold(1, 4, 1); }},
      {"repeat_interleave: repeats must be", [&] { x.repeat_interleave(-1); }},
      {"repeat_interleave: repeats [2] do not fit",
       [&] { x.repeat_interleave(places, 1); }},
      {"scatter: index 3 at position 1",
       [&] { x.scatter(1, places.view({2, 1}), 1); }},
      {"scatter: index [2] must have the dimensions of [2, 3]",
       [&] { x.scatter(1, places, x); }},
      {"uint8 cannot hold 300",
       [&] { x[0].to(DType::kUInt8).scatter(0, whole({0}), 300); }},
      {"index_add: index 3 at position 1", [&] { x.index_add(0, places, x); }},
      {"index_add: needs a vector of indices and a float32 source [2, 2]",
       [&] { x.index_add(1, places, x); }},
      {"the divisor is zero", [&] { places % 0; }},
      {"the divisor is zero at position 0",
       [&] { places.floor_divide(places); }},
      {"operator~: needs a bool or integer tensor", [&] { ~x; }},
      {"arange: steps of 0 do not lead from 1 to 2", [] { arange(1, 2, 0); }},
      {"arange: steps of -1 do not lead", [] { arange(1, 2, -1); }},
      {"linspace", [] { linspace(0, 1, -1); }},
      {"meshgrid: expected vectors", [&] { meshgrid({x}); }},
      {"inverse: expected square matrices", [&] { x.inverse(); }},
      {"singular matrix at position 1",
       [] { stack({eye(2), ones({2, 2})}).inverse(); }},
      {"cdist: expected", [&] { cdist(x, x.t()); }},
      {"bernoulli: probability 1.5", [&] { x.clone().bernoulli_(1.5); }},
      {"is for 2 operands, but there are 1", [&] { einsum("ij,jk", {x}); }},
      {"has \"i\" for an operand of shape [2, 3]", [&] { einsum("i", {x}); }},
      {"has size 3 and size 2", [&] { einsum("ij,jk", {x, x}); }},
      {"has size 2 and size 3", [&] { einsum("ii", {x}); }},
      {"has 'k' in its output", [&] { einsum("ij->k", {x}); }},
      {"may have only letters", [&] { einsum("i1", {x}); }},
      {"may have only letters", [&] { einsum("ij->i->j", {x}); }},
  };
  for (const auto& [message, mistake] : mistakes) {
    EXPECT_TRUE(fails_with(message, mistake));
    EXPECT_TRUE(fails_with(message, [&] { compile(mistake)(); }));
  }
}

}  // namespace
}  // namespace tandem::test
