// The rows for arithmetic, views, convolutions and the basic layers.

#include <algorithm>
#include <cmath>
#include <functional>

#include "tests/ops/reference.h"
#include "tests/ops/rows.h"

namespace tandem::test::core_rows {
namespace {

using enum Draw;
using enum nn::Reduction;

// Enough for several threads, and no multiple of a block or a vector.
const Shape kLarge{3, 47, 937};

// {5, 211} crosses two blocks of 512 values in the middle of a row.
Cases unary(Draw draw = kAny) {
  return one({{3, 5}, {}, {0, 3}, {2, 3, 4, 5}, {5, 211}}, draw);
}

Cases binary(Draw a = kAny, Draw b = kAny) {
  return many({{{3, 5}, {3, 5}},
               {{3, 5}, {}},
               {{}, {4}},
               {{}, {}},
               {{0, 3}, {3}},
               {{3, 1}, {1, 5}},
               {{2, 3, 4, 5}, {3, 1, 1}},
               {{5, 211}, {211}},
               {{2, 1}, {2, 600}}},
              {a, b});
}

Cases in_place(Draw b = kAny) {
  return many({{{3, 5}, {3, 5}},
               {{3, 5}, {}},
               {{}, {}},
               {{0, 3}, {3}},
               {{2, 3, 4, 5}, {3, 1, 1}},
               {{5, 211}, {211}}},
              {kAny, b});
}

Cases kinked() { return unary() + one({{4, 5}}, kTied); }
Cases tied() { return binary() + many({{{4, 5}, {4, 5}}}, {kTied, kTied}); }
Cases large() { return one({kLarge}); }
Cases large_pair() { return many({{kLarge, {47, 1}}}); }
Cases cubes() {
  return one({{2, 3, 4}, {1, 1, 1}, {3, 5, 2, 4}, {2, 600, 3}, {3, 2, 700}});
}
Cases tied_cubes() { return cubes() + one({{3, 4, 5}}, kTied); }
Cases hollow_cubes() { return cubes() + one({{0, 3, 4}, {2, 0, 4}}); }
Cases box() { return one({{2, 3, 4}}); }

Cases images() {
  return one({{2, 3, 6, 7}, {1, 1, 3, 3}, {0, 2, 4, 4}, {2, 19, 5, 4}}) +
         one({{2, 9, 5, 6}}, kTied);
}

Cases logits() {
  return many({{{7, 4}, {7}, {4}},
               {{3}, {}, {3}},
               {{2, 3, 4, 5}, {2, 4, 5}, {3}},
               {{150, 10}, {150}, {10}}},
              {kAny, kLabel, kConstant});
}

Cases targets() {
  return many({{{3, 5}, {3, 5}}, {{}, {}}, {{5, 211}, {5, 211}}},
              {kAny, kUnit}) +
         many({{{4, 5}, {4, 5}}}, {kTied, kUnit});
}

// A copy of `x` after `write` has changed it.
Tensor written(const Tensor& x,
               const std::function<void(const Tensor&)>& write) {
  Tensor copy = x.clone();
  write(copy);
  return copy;
}
#define WRITE(...) OP(written(a, [&](const Tensor& t) { __VA_ARGS__; }))

// `in` holds the input, and then optionally weight, bias, mean and variance.
template <class Norm>
Tensor normalized(const Tensors& in, double eps = 1e-5) {
  Norm norm(in[0].size(1), {.eps = eps, .affine = false});
  // Moving them to a GPU would be a graph break.
  const TensorOptions like{in[0].dtype(), in[0].device()};
  norm.running_mean = zeros({in[0].size(1)}, like);
  norm.running_var = ones({in[0].size(1)}, like);
  norm.weight = operand(in, 1);
  norm.bias = operand(in, 2);
  if (in.size() > 3) {
    norm.running_mean = in[3];
    norm.running_var = in[4];
    norm.eval();
  }
  return norm(in[0]);
}

const nn::ConvOptions kHalving{.stride = 2, .padding = 1};
const nn::ConvOptions kUneven{
    .stride = {2, 1}, .padding = {0, 2}, .dilation = {1, 2}};
const nn::ConvOptions kGrouped{.padding = 1, .groups = 3};
const nn::ConvOptions kExtended{
    .stride = {3, 2}, .padding = {1, 0}, .output_padding = {2, 1}};
const nn::ConvOptions kDilated{.output_padding = 1, .dilation = 2};

}  // namespace

std::vector<Sample> all() {
  using ref::average, ref::largest, ref::reduce, ref::total;
  constexpr DType kBool = DType::kBool;
  // clang-format off
  return {
    // Pointwise.
    {"a.abs()", kinked(), OP(a.abs()), EACH(std::abs(a))},
    {"a.cos()", unary(), OP(a.cos()), EACH(std::cos(a))},
    {"a.erf()", unary(), OP(a.erf()), EACH(std::erf(a))},
    {"a.exp()", unary(), OP(a.exp()), EACH(std::exp(a))},
    {"a.log()", unary(kPositive), OP(a.log()), EACH(std::log(a))},
    {"a.log1p()", unary(kUnit), OP(a.log1p()), EACH(std::log1p(a))},
    {"a.neg()", unary(), OP(a.neg()), EACH(-a)},
    {"-a", unary(), OP(-a), EACH(-a)},
    {"a.relu()", kinked(), OP(a.relu()), EACH(a > 0 ? a : 0)},
    {"a.rsqrt()", unary(kPositive), OP(a.rsqrt()), EACH(std::pow(a, -0.5))},
    {"a.sigmoid()", unary(), OP(a.sigmoid()), EACH(0.5 + std::tanh(a / 2) / 2)},
    {"a.sign()", kinked(), OP(a.sign()), EACH(a == 0 ? 0 : a / std::abs(a))},
    {"a.sin()", unary(), OP(a.sin()), EACH(std::sin(a))},
    {"a.sqrt()", unary(kPositive), OP(a.sqrt()), EACH(std::sqrt(a))},
    {"a.square()", unary(), OP(a.square()), EACH(a * a)},
    {"a.tanh()", unary() + large(), OP(a.tanh()), EACH(std::tanh(a))},
    {"a.pow(3)", kinked(), OP(a.pow(3)), EACH(a * a * a)},
    {"a.pow(1) + a.pow(2) + a.pow(5)", kinked(), OP(a.pow(1) + a.pow(2) + a.pow(5)), EACH(a + a * a + std::pow(a, 5))},
    {"a.pow(0.5) + a.pow(-0.5)", unary(kPositive), OP(a.pow(0.5) + a.pow(-0.5)), EACH((a + 1) / std::sqrt(a))},
    {"a.pow(-1) + a.pow(-2)", unary(kPositive), OP(a.pow(-1) + a.pow(-2)), EACH((a + 1) / a / a)},
    {"a.pow(0)", kinked(), OP(a.pow(0)), EACH(1)},
    {"a.pow(-1.5)", unary(kPositive), OP(a.pow(-1.5)), EACH(1 / a / std::sqrt(a))},
    {"a.pow(b)", binary(kPositive), OP(a.pow(b)), EACH(std::exp(b * std::log(a)))},
    {"a + b", binary(), OP(a + b), EACH(a + b)},
    {"a - b", binary(), OP(a - b), EACH(a - b)},
    {"a * b", binary() + large_pair(), OP(a * b), EACH(a * b)},
    {"a / b", binary(kAny, kPositive), OP(a / b), EACH(a / b)},
    {"(a + 2) * 3", unary(), OP((a + 2) * 3), EACH((a + 2) * 3)},
    {"0.1 - a / 0.3", unary(), OP(0.1 - a / 0.3), EACH(0.1 - a / 0.3)},
    {"2 / a", unary(kPositive), OP(2 / a), EACH(2 / a)},
    {"a * b + a", binary(), OP(a * b + a), EACH(a * b + a)},
    {"a.lerp(b, 0.3)", binary(), OP(a.lerp(b, 0.3)), EACH(a + 0.3 * (b - a))},
    {"a.lerp(b, c)", many({{{3, 5}, {5}, {3, 1}}}), OP(a.lerp(b, c)), EACH(a + c * (b - a))},
    {"torch.maximum(a, b)", tied(), OP(maximum(a, b)), EACH(std::max(a, b))},
    {"torch.minimum(a, b)", tied(), OP(minimum(a, b)), EACH(std::min(a, b))},
    {"torch.maximum(a, 1 * a.new_ones(()))", kinked(), OP(maximum(a, 1)), EACH(std::max(a, 1.0))},

    // Comparisons and selection.
    {"a == b", tied(), OP(a == b), EACH(a == b), kBool},
    {"a != b", tied(), OP(a != b), EACH(a != b), kBool},
    {"a < b", tied() + large_pair(), OP(a < b), EACH(a < b), kBool},
    {"a <= b", tied(), OP(a <= b), EACH(a <= b), kBool},
    {"a > b", tied(), OP(a > b), EACH(a > b), kBool},
    {"a >= b", tied(), OP(a >= b), EACH(a >= b), kBool},
    {"0.5 < a", unary(), OP(0.5 < a), EACH(0.5 < a), kBool},
    {"torch.where(a, b, c)",
     many({{{3, 5}, {3, 5}, {3, 5}}, {{}, {}, {}}, {{0}, {}, {1}}, {{3, 1}, {5}, {2, 1, 1}},
           {{5, 211}, {211}, {5, 1}}}, {kMask}),
     OP(where(a, b, c)), EACH(a != 0 ? b : c)},
    {"torch.where(a > 0, 2, a)", kinked(), OP(where(a > 0, 2, a)), EACH(a > 0 ? 2 : a)},
    {"a * b", binary(kAny, kMask) + binary(kLabel), OP(a * b), EACH(a * b)},

    // Reductions.
    {"a.sum()", unary() + large(), OP(a.sum()), TRUTH(reduce(a, total))},
    {"a.sum(0)", hollow_cubes() + one({{}}), OP(a.sum(0)), TRUTH(reduce(a, total, 0))},
    {"a.sum(-2, True)", one({{2, 3, 4}, {2, 0, 4}, {2, 600, 3}}) + large(), OP(a.sum(-2, true)),
     TRUTH(reduce(a, total, 1, true))},
    {"a.sum((2, 0))", hollow_cubes() + large(), OP(a.sum({2, 0})), TRUTH(reduce(a, total, {0, 2}))},
    {"a.sum(1)", one({{3, 700}}, kMask) + one({{3, 700}}, kLabel), OP(a.sum(1)),
     TRUTH(reduce(a, total, 1)), DType::kInt64},
    {"a.mean()", unary(), OP(a.mean()), TRUTH(reduce(a, average))},
    {"a.mean((1, 2), True)", hollow_cubes(), OP(a.mean({1, 2}, true)),
     TRUTH(reduce(a, average, {1, 2}, true))},
    {"a.amax()", tied_cubes() + one({{}}), OP(a.amax()), TRUTH(reduce(a, largest))},
    {"a.amax(1)", tied_cubes() + one({{0, 2}}) + large(), OP(a.amax(1)), TRUTH(reduce(a, largest, 1))},
    {"a.amax((0, 2), True)", tied_cubes(), OP(a.amax({0, 2}, true)),
     TRUTH(reduce(a, largest, {0, 2}, true))},
    {"a.argmax(0)", tied_cubes() + one({{}, {2, 0}}), OP(a.argmax(0)),
     TRUTH(reduce(a, ref::first_peak, 0)), DType::kInt64},
    {"a.argmax(2, True)", tied_cubes(), OP(a.argmax(2, true)),
     TRUTH(reduce(a, ref::first_peak, 2, true)), DType::kInt64},
    {"a.log_softmax(0)", unary(), OP(a.log_softmax(0)), TRUTH(ref::log_softmax(a, 0))},
    {"a.log_softmax(1)", hollow_cubes(), OP(a.log_softmax(1)), TRUTH(ref::log_softmax(a, 1))},

    // Copies and factories.
    {"a.clone()", unary(), OP(a.clone()), EACH(a)},
    {"a.contiguous()", unary() + large(), OP(a.contiguous()), EACH(a)},
    {"a.double()", unary(), OP(a.to(DType::kFloat64)), EACH(a), DType::kFloat64},
    {"a.int()", unary(), OP(a.to(DType::kInt32)), EACH(std::trunc(a)), DType::kInt32},
    {"a.bool()", kinked(), OP(a.to(DType::kBool)), EACH(a != 0), kBool},
    {"a * b.detach()", binary(kAny, kConstant), OP(a * b.detach()), EACH(a * b)},
    {"torch.zeros_like(a)", unary(), OP(zeros_like(a)), EACH(0)},
    {"torch.ones_like(a)", unary(), OP(ones_like(a)), EACH(1)},
    {"torch.full_like(a, 2.5)", unary(), OP(full_like(a, 2.5)), EACH(2.5)},
    {"a * torch.arange(a.size(-1))", cubes(), OP(a * arange(a.size(-1), {.device = a.device()})),
     TRUTH(generate(a.shape, [&](const Index& i) { return a.at(i) * double(i.back()); }))},
    {"torch.cat([a, b])", many({{{2, 3}, {4, 3}}, {{0, 3}, {2, 3}}, {{600}, {500}}}),
     OP(cat({a, b})), TRUTH(ref::join(a, b, 0))},
    {"torch.cat([a, b, a], -3)", many({{{2, 3, 4, 5}, {2, 1, 4, 5}}}), OP(cat({a, b, a}, -3)),
     TRUTH(ref::join(ref::join(a, b, 1), a, 1))},
    {"torch.cat([a, b], 1)", many({{{0}, {2, 3}}}), OP(cat({a, b}, 1)), TRUTH(b)},

    // Indexing.
    {"a.gather(1, b)",
     many({{{2, 3}, {2, 5}}, {{4, 4, 5}, {3, 2, 5}}, {{2, 3}, {2, 0}}, {{40, 3, 30}, {40, 2, 30}}}, {kAny, kLabel}),
     OP(a.gather(1, b)), TRUTH(ref::gather(a, 1, b))},
    {"a.index_select(-2, b)", many({{{3, 4}, {7}}, {{2, 4, 5}, {}}, {{3, 2}, {0}}, {{5, 3, 300}, {4}}}, {kAny, kLabel}),
     OP(a.index_select(-2, b)), TRUTH(ref::index_select(a, a.shape.size() - 2, b))},
    {"a.scatter_add(1, b, c)",
     many({{{2, 3}, {2, 5}, {2, 5}}, {{4, 4, 5}, {3, 6, 2}, {3, 6, 2}}, {{2, 3}, {2, 0}, {2, 0}}}, {kAny, kLabel}),
     OP(a.scatter_add(1, b, c)), TRUTH(ref::scatter_add(a, 1, b, c))},

    // Views.
    {"a.reshape(-1)", unary(), OP(a.reshape({-1})), TRUTH(ref::reshape(a, {count_of(a.shape)}))},
    {"a.reshape(4, -1, 2)", box(), OP(a.reshape({4, -1, 2})), TRUTH(ref::reshape(a, {4, 3, 2}))},
    {"a.flatten()", unary(), OP(a.flatten()), TRUTH(ref::reshape(a, {count_of(a.shape)}))},
    {"a.flatten(1, -2)", one({{2, 3, 4, 5}}), OP(a.flatten(1, -2)), TRUTH(ref::reshape(a, {2, 12, 5}))},
    {"a.squeeze(-2).squeeze(0)", one({{2, 1, 3}}), OP(a.squeeze(-2).squeeze(0)),
     TRUTH(ref::reshape(a, {2, 3}))},
    {"a.unsqueeze(-1).unsqueeze(1)", box(), OP(a.unsqueeze(-1).unsqueeze(1)),
     TRUTH(ref::reshape(a, {2, 1, 3, 4, 1}))},
    {"a.expand(2, -1, 4)", one({{3, 1}, {2, 3, 4}}), OP(a.expand({2, -1, 4})),
     TRUTH(ref::expand(a, {2, 3, 4}))},
    {"a.expand(0, 2)", one({{1, 2}, {}}), OP(a.expand({0, 2})), TRUTH(ref::expand(a, {0, 2}))},
    {"a.permute(2, 0, -2)", box() + one({{2, 0, 4}}), OP(a.permute({2, 0, -2})),
     TRUTH(ref::permute(a, {2, 0, 1}))},
    {"a.transpose(0, -1)", box(), OP(a.transpose(0, -1)), TRUTH(ref::permute(a, {2, 1, 0}))},
    {"a.narrow(1, 1, 2)", one({{2, 4, 3}, {0, 3}, {3, 5, 2, 200}}), OP(a.narrow(1, 1, 2)),
     TRUTH(ref::slice(a, 1, 1, 2))},
    {"a.narrow(-1, -3, 2)", box(), OP(a.narrow(-1, -3, 2)), TRUTH(ref::slice(a, 2, 1, 2))},
    {"a.narrow(0, 2, 0)", box(), OP(a.narrow(0, 2, 0)), TRUTH(ref::slice(a, 0, 2, 0))},
    {"a.select(1, -1)", box(), OP(a.select(1, -1)), TRUTH(ref::reshape(ref::slice(a, 1, 2, 1), {2, 4}))},
    {"a.unbind(2)[1]", box(), OP(a.unbind(2)[1]), TRUTH(ref::reshape(ref::slice(a, 2, 1, 1), {2, 3}))},

    // In place.
    {"a.clone().add_(b)", in_place(), WRITE(t.add_(b)), EACH(a + b)},
    {"a.clone().sub_(b)", in_place(), WRITE(t.sub_(b)), EACH(a - b)},
    {"a.clone().mul_(b)", in_place(), WRITE(t.mul_(b)), EACH(a * b)},
    {"a.clone().div_(b)", in_place(kPositive), WRITE(t.div_(b)), EACH(a / b)},
    {"a.clone().lerp_(b, c)", many({{{3, 5}, {5}, {3, 1}}}), WRITE(t.lerp_(b, c)), EACH(a + c * (b - a))},
    {"a.clone().copy_(b)", in_place(), WRITE(t.copy_(b)), EACH(b)},
    {"a.clone().fill_(3)", unary(), WRITE(t.fill_(3)), EACH(3)},
    {"a.clone().zero_()", unary(), WRITE(t.zero_()), EACH(0)},
    {"a.clone().add_(1).mul_(3).sub_(2).div_(4)", unary(), WRITE(t += 1; t *= 3; t -= 2; t /= 4),
     EACH(((a + 1) * 3 - 2) / 4)},
    {"(t := a.clone(), t[:, 1:].mul_(b))[0]", many({{{4, 3}, {2}}, {{2, 3, 4, 5}, {2, 1, 5}}}),
     WRITE(t.narrow(1, 1, 2).mul_(b)),
     TRUTH(ref::join(ref::slice(a, 1, 0, 1), ref::each({ref::slice(a, 1, 1, 2), b}, FORMULA(a * b)), 1))},
    {"(t := a.clone(), t.T[0].copy_(b))[0]", many({{{4, 3}, {4}}}),
     WRITE(t.transpose(0, 1).select(0, 0).copy_(b)),
     TRUTH(ref::join(ref::reshape(b, {4, 1}), ref::slice(a, 1, 1, 2), 1))},

    // Products.
    {"a @ b",
     many({{{7, 150}, {150, 70}},
           {{3, 4}, {4, 5}}, {{4}, {4}}, {{4}, {4, 5}}, {{3, 4}, {4}}, {{1, 1}, {1, 1}},
           {{3, 1}, {1, 5}}, {{2, 3, 4}, {4, 5}}, {{3, 4}, {2, 4, 5}}, {{2, 3, 4}, {2, 4, 5}},
           {{4}, {2, 4, 5}}, {{2, 3, 4}, {4}}, {{2, 1, 3, 4}, {3, 4, 2}}, {{0, 4}, {4, 5}},
           {{3, 0}, {0, 5}}, {{0, 3, 4}, {1, 4, 5}}, {{67, 130}, {130, 45}}}),
     OP(matmul(a, b)), TRUTH(ref::matmul(a, b))},
    {"a.matmul(a)", one({{3, 3}, {2, 4, 4}}), OP(a.matmul(a)), TRUTH(ref::matmul(a, a))},
    {"F.linear(a, b, c)",
     many({{{3, 4}, {5, 4}, {5}}, {{4}, {5, 4}, {5}}, {{2, 3, 4}, {1, 4}, {1}}, {{0, 4}, {5, 4}, {5}}}),
     OP(nn::linear(a, b, c)), TRUTH(ref::linear(a, b, c))},
    {"F.linear(a, b)", many({{{3, 4}, {5, 4}}}), OP(nn::linear(a, b)), TRUTH(ref::linear(a, b, {{}, {0}}))},

    // Windows: few channels, many, and one window that covers the image.
    {"F.conv2d(a, b, c)",
     many({{{2, 3, 5, 6}, {4, 3, 3, 2}, {4}}, {{2, 9, 5, 4}, {7, 9, 2, 3}, {7}},
           {{3, 5, 3, 4}, {6, 5, 3, 4}, {6}}, {{2, 6, 3, 3}, {1, 6, 1, 1}, {1}},
           {{1, 1, 1, 1}, {1, 1, 1, 1}, {1}}, {{0, 3, 5, 5}, {4, 3, 3, 3}, {4}}}),
     OP(nn::conv2d(a, b, c)), TRUTH(ref::add_bias(ref::conv(a, b, {}), c))},
    {"F.conv2d(a, b)", many({{{3, 5, 5}, {4, 3, 3, 3}}}), OP(nn::conv2d(a, b)),
     TRUTH(ref::reshape(ref::conv(ref::reshape(a, {1, 3, 5, 5}), b, {}), {4, 3, 3}))},
    {"F.conv2d(a, b, stride=2, padding=1)",
     many({{{2, 1, 8, 7}, {5, 1, 4, 4}}, {{2, 8, 7, 8}, {3, 8, 4, 4}}, {{2, 5, 1, 1}, {3, 5, 3, 3}},
           {{12, 1, 28, 28}, {16, 1, 4, 4}}}),
     OP(nn::conv2d(a, b, {}, kHalving)), TRUTH(ref::conv(a, b, kHalving))},
    {"F.conv2d(a, b, stride=(2, 1), padding=(0, 2), dilation=(1, 2))",
     many({{{2, 2, 6, 5}, {3, 2, 3, 2}}, {{1, 7, 6, 5}, {3, 7, 1, 3}}}),
     OP(nn::conv2d(a, b, {}, kUneven)), TRUTH(ref::conv(a, b, kUneven))},
    {"F.conv2d(a, b, c, padding=1, groups=3)",
     many({{{2, 6, 4, 5}, {9, 2, 3, 3}, {9}}, {{2, 3, 4, 5}, {3, 1, 3, 2}, {3}}}),
     OP(nn::conv2d(a, b, c, kGrouped)), TRUTH(ref::add_bias(ref::conv(a, b, kGrouped), c))},
    {"F.conv_transpose2d(a, b, c)",
     many({{{2, 4, 3, 2}, {4, 3, 2, 3}, {3}}, {{2, 3, 3, 2}, {3, 7, 2, 3}, {7}},
           {{3, 6, 1, 1}, {6, 5, 3, 4}, {5}}, {{0, 4, 3, 2}, {4, 3, 2, 3}, {3}}}),
     OP(nn::conv_transpose2d(a, b, c)), TRUTH(ref::add_bias(ref::conv_transpose(a, b, {}), c))},
    {"F.conv_transpose2d(a, b)", many({{{4, 2, 2}, {4, 3, 2, 2}}}), OP(nn::conv_transpose2d(a, b)),
     TRUTH(ref::reshape(ref::conv_transpose(ref::reshape(a, {1, 4, 2, 2}), b, {}), {3, 3, 3}))},
    {"F.conv_transpose2d(a, b, stride=2, padding=1)",
     many({{{2, 5, 3, 4}, {5, 1, 4, 4}}, {{2, 3, 4, 3}, {3, 8, 4, 4}}}),
     OP(nn::conv_transpose2d(a, b, {}, kHalving)), TRUTH(ref::conv_transpose(a, b, kHalving))},
    {"F.conv_transpose2d(a, b, stride=(3, 2), padding=(1, 0), output_padding=(2, 1))",
     many({{{2, 3, 2, 3}, {3, 2, 3, 2}}, {{2, 3, 2, 3}, {3, 6, 2, 3}}, {{2, 3, 1, 1}, {3, 6, 2, 3}}}),
     OP(nn::conv_transpose2d(a, b, {}, kExtended)), TRUTH(ref::conv_transpose(a, b, kExtended))},
    {"F.conv_transpose2d(a, b, output_padding=1, dilation=2)",
     many({{{2, 3, 3, 2}, {3, 2, 2, 3}}, {{2, 3, 3, 2}, {3, 6, 2, 3}}}),
     OP(nn::conv_transpose2d(a, b, {}, kDilated)), TRUTH(ref::conv_transpose(a, b, kDilated))},
    {"F.conv_transpose2d(a, b, c, padding=1, groups=3)", many({{{2, 6, 4, 3}, {6, 3, 3, 3}, {9}}}),
     OP(nn::conv_transpose2d(a, b, c, kGrouped)),
     TRUTH(ref::add_bias(ref::conv_transpose(a, b, kGrouped), c))},
    {"F.max_pool2d(a, 2)", images() + one({{6, 29, 28, 28}}), OP(nn::max_pool2d(a, 2)),
     TRUTH(ref::max_pool(a, 2, 2, 0))},
    {"F.max_pool2d(a, 3, 2, 1)", images(), OP(nn::max_pool2d(a, 3, {.stride = 2, .padding = 1})),
     TRUTH(ref::max_pool(a, 3, 2, 1))},
    {"F.max_pool2d(a, (2, 3), (3, 1), (1, 0))", images(),
     OP(nn::max_pool2d(a, {2, 3}, {Size2d(3, 1), {1, 0}})), TRUTH(ref::max_pool(a, {2, 3}, {3, 1}, {1, 0}))},
    {"F.max_pool2d(a, 2)", one({{3, 4, 4}}), OP(nn::max_pool2d(a, 2)),
     TRUTH(ref::reshape(ref::max_pool(ref::reshape(a, {1, 3, 4, 4}), 2, 2, 0), {3, 2, 2}))},

    // Batch norm.
    {"F.batch_norm(a, None, None, b, c, True)",
     many({{{4, 3, 2, 5}, {3}, {3}}, {{1, 1, 3, 3}, {1}, {1}}, {{0, 3, 2, 2}, {3}, {3}},
           {{16, 43, 14, 14}, {43}, {43}}}),
     OP(normalized<nn::BatchNorm2d>(in)), TRUTH(ref::affine(ref::standardize(a, 1e-5), b, c))},
    {"F.batch_norm(a, None, None, training=True, eps=0.1)", one({{6, 3}, {3, 2, 5}}),
     OP(normalized<nn::BatchNorm1d>(in, 0.1)), TRUTH(ref::standardize(a, 0.1))},
    {"F.batch_norm(a, d, e, b, c)",
     many({{{4, 3, 2, 5}, {3}, {3}, {3}, {3}}, {{1, 2, 1, 1}, {2}, {2}, {2}, {2}}},
          {kAny, kAny, kAny, kConstant, kConstant}),
     OP(normalized<nn::BatchNorm2d>(in)), TRUTH(ref::affine(ref::standardize(a, d, e, 1e-5), b, c))},

    // Activations and losses.
    {"F.leaky_relu(a)", kinked(), OP(nn::leaky_relu(a)), EACH(a > 0 ? a : a / 100)},
    {"F.leaky_relu(a, -2)", kinked(), OP(nn::leaky_relu(a, -2)), EACH(a > 0 ? a : -2 * a)},
    {"F.softplus(a)", kinked(), OP(nn::softplus(a)), EACH(std::log(1 + std::exp(a)))},
    {"F.dropout(a, 0.5, False)", unary(), OP(nn::dropout(a, 0.5, false)), EACH(a)},
    {"F.dropout(a, 1.0)", unary(), OP(nn::dropout(a, 1)), EACH(0)},
    {"F.mse_loss(a, b)", binary(), OP(nn::mse_loss(a, b)),
     TRUTH(reduce(ref::each(in, FORMULA((a - b) * (a - b))), average))},
    {"F.mse_loss(a, b, reduction='sum')", targets(), OP(nn::mse_loss(a, b, {kSum})),
     TRUTH(reduce(ref::each(in, FORMULA((a - b) * (a - b))), total))},
    {"F.mse_loss(a, b, reduction='none')", targets(), OP(nn::mse_loss(a, b, {kNone})),
     EACH((a - b) * (a - b))},
    {"F.cross_entropy(a, b)", logits() + many({{{0, 3}, {0}}}, {kAny, kLabel}),
     OP(nn::cross_entropy(a, b)), TRUTH(ref::cross_entropy(a, b))},
    {"F.cross_entropy(a, b, c, ignore_index=1)", logits(), OP(nn::cross_entropy(a, b, {c, 1})),
     TRUTH(ref::cross_entropy(a, b, {&c, 1}))},
    {"F.cross_entropy(a, b, ignore_index=0, reduction='none')", logits(),
     OP(nn::cross_entropy(a, b, {{}, 0, kNone})), TRUTH(ref::cross_entropy(a, b, {nullptr, 0, kNone}))},
    {"F.cross_entropy(a, b, reduction='sum', label_smoothing=0.2)", logits(),
     OP(nn::cross_entropy(a, b, {.reduction = kSum, .label_smoothing = 0.2})),
     TRUTH(ref::cross_entropy(a, b, {.reduction = kSum, .smoothing = 0.2}))},
    {"F.cross_entropy(a, b, c, ignore_index=2, label_smoothing=0.3)", logits(),
     OP(nn::cross_entropy(a, b, {c, 2, kMean, 0.3})), TRUTH(ref::cross_entropy(a, b, {&c, 2, kMean, 0.3}))},
    {"F.binary_cross_entropy_with_logits(a, b)", targets(), OP(nn::binary_cross_entropy_with_logits(a, b)),
     TRUTH(reduce(ref::each(in, FORMULA(ref::binary_cross_entropy(a, b))), average))},
    {"F.binary_cross_entropy_with_logits(a, b, c, reduction='sum')",
     many({{{3, 5}, {3, 5}, {3, 1}}, {{0, 5}, {0, 5}, {5}}}, {kAny, kUnit, kConstant}),
     OP(nn::binary_cross_entropy_with_logits(a, b, {c, kSum})),
     TRUTH(reduce(ref::each(in, FORMULA(c * ref::binary_cross_entropy(a, b))), total))},
    {"F.binary_cross_entropy_with_logits(a, b, reduction='none', pos_weight=c)",
     many({{{3, 5}, {3, 5}, {5}}}, {kAny, kUnit, kConstant}),
     OP(nn::binary_cross_entropy_with_logits(a, b, {{}, kNone, c})), EACH(ref::binary_cross_entropy(a, b, c))},
  };
  // clang-format on
}

}  // namespace tandem::test::core_rows
