// The rows for pointwise functions and the operators by name, and for the
// views and factories that go by another tensor.
#include <algorithm>
#include <cmath>

#include "autograd/free_functions.h"
#include "tests/ops/reference.h"
#include "tests/ops/rows.h"

namespace tandem::test::pointwise_rows {
namespace {

using enum Draw;
using ref::Line;

Cases plain(Draw draw = kAny) { return one({{3, 5}, {}, {0, 3}}, draw); }
Cases kinked() { return plain() + one({{4, 5}}, kTied); }
Cases ties() { return one({{4, 5}}, kTied); }
Cases box() { return one({{2, 3, 4}}); }
Cases pairs(Draw a = kAny, Draw b = kAny) {
  return many({{{3, 5}, {3, 5}}, {{3, 1}, {5}}, {{4}, {}}}, {a, b});
}
Cases tied_pair() { return many({{{4, 5}, {4, 5}}}, {kTied, kTied}); }
Cases triple() {
  return many({{{2, 3}, {3}, {2, 1}}}, {kAny, kAny, kPositive});
}

// -1, 0 and 1 become -infinity, NaN and infinity where `mask` is set.
Tensor spoilt(const Tensor& x, const Tensor& mask) {
  return where(mask, x.detach() / 0.0, x);
}
Cases masked() { return many({{{4, 5}, {4, 5}}}, {kTied, kMask}); }

TensorOptions like(const Tensor& x) { return {x.dtype(), x.device()}; }

double modulo(double a, double b) { return a - b * std::floor(a / b); }

double inverse_erf(double x) {
  double low = -6, high = 6;
  for (int halving = 0; halving < 60; ++halving) {
    const double middle = (low + high) / 2;
    (std::erf(middle) < x ? low : high) = middle;
  }
  return low;
}

}  // namespace

std::vector<Sample> all() {
  constexpr DType kBool = DType::kBool, kInt64 = DType::kInt64;
  // clang-format off
  return {
    // Pointwise.
    {"a.atanh()", one({{3, 5}, {}}, kUnit), OP(a.atanh()), EACH(std::atanh(a))},
    {"a.ceil()", kinked(), OP(a.ceil()), EACH(std::ceil(a))},
    {"a.floor()", kinked(), OP(a.floor()), EACH(std::floor(a))},
    {"a.round()", plain(), OP(a.round()), EACH(std::round(a))},
    {"(a + 1.5).round()", ties(), OP((a + 1.5).round()), EACH(a < 0 ? 0 : 2)},
    {"a.expm1()", kinked(), OP(a.expm1()), EACH(std::expm1(a))},
    {"a.log2()", plain(kPositive), OP(a.log2()), EACH(std::log2(a))},
    {"a.reciprocal()", plain(kPositive), OP(a.reciprocal()), EACH(1 / a)},
    {"a.tan()", plain(kUnit), OP(a.tan()), EACH(std::tan(a))},
    {"a.erfinv()", one({{3, 5}, {}}, kUnit), OP(a.erfinv()), EACH(inverse_erf(a))},
    {"(a * -0.5).erfinv_()", one({{3, 5}}, kUnit), OP((a * -0.5).erfinv_()), EACH(inverse_erf(-a / 2))},
    {"torch.atan2(a, b)", pairs(), OP(atan2(a, b)), EACH(std::atan2(a, b))},
    {"torch.pow(2, a)", plain(), OP(pow(2, a)), EACH(std::exp2(a))},
    {"a % b", pairs(kAny, kPositive), OP(a % b), EACH(modulo(a, b))},
    {"a.remainder(-0.75)", kinked(), OP(a.remainder(-0.75)), EACH(modulo(a, -0.75))},
    {"(1 - a * 3) % 2", one({{3, 4}}, kLabel), OP((1 - a * 3) % 2), EACH(modulo(1 - a * 3, 2)), kInt64},
    {"(1 - a * 3).floor_divide(b + 1)", pairs(kLabel, kLabel), OP((1 - a * 3).floor_divide(b + 1)), EACH(std::floor((1 - a * 3) / (b + 1))), kInt64},
    {"(a - 2.0).floor_divide(0.375)", plain(kConstant), OP((a - 2.0).floor_divide(0.375)), EACH(std::floor((a - 2) / 0.375))},
    {"~a", one({{3, 4}}, kMask), OP(~a), EACH(a == 0), kBool},
    {"~a", one({{3, 4}}, kLabel), OP(~a), EACH(-1 - a), kInt64},

    // What is not finite.
    {"torch.where(b, a.detach() / 0.0, a).isnan()", masked(), OP(spoilt(a, b).isnan()), EACH(b != 0 && a == 0), kBool},
    {"torch.where(b, a.detach() / 0.0, a).isinf()", masked(), OP(spoilt(a, b).isinf()), EACH(b != 0 && a != 0), kBool},
    {"torch.where(b, a.detach() / 0.0, a).isfinite()", masked(), OP(spoilt(a, b).isfinite()), EACH(b == 0), kBool},
    {"torch.where(b, a.detach() / 0.0, a).nan_to_num(5, 6, 4)", masked(), OP(spoilt(a, b).nan_to_num({5, 6, 4})), EACH(b != 0 ? a + 5 : a)},
    {"a.isfinite() & ~a.isnan() & ~a.isinf()", box(), OP(a.isfinite() & ~a.isnan() & ~a.isinf()), EACH(1), kBool},
    {"a.nan_to_num()", box(), OP(a.nan_to_num()), EACH(a)},

    // The operators by name.
    {"a.add(b).mul(b).sub(2).div(4)", pairs(), OP(a.add(b).mul(b).sub(2).div(4)), EACH(((a + b) * b - 2) / 4)},
    {"a.add(b, alpha=2)", pairs(), OP(a.add(b, {2})), EACH(a + 2 * b)},
    {"a.sub(b, alpha=0.5).add(3, alpha=2)", pairs(), OP(a.sub(b, {0.5}).add(3, {2})), EACH(a - b / 2 + 6)},
    {"a.clone().add_(b, alpha=3).sub_(b, alpha=2)", many({{{3, 5}, {5}}}), OP(a.clone().add_(b, {3}).sub_(b, {2})), EACH(a + b)},
    {"a.addcmul(b, c, value=2)", triple(), OP(a.addcmul(b, c, {2})), EACH(a + 2 * b * c)},
    {"a.addcdiv(b, c, value=0.5)", triple(), OP(a.addcdiv(b, c, {0.5})), EACH(a + b / c / 2)},
    {"a.clone().addcmul_(b, c)", triple(), OP(a.clone().addcmul_(b, c)), EACH(a + b * c)},
    {"a.clone().addcdiv_(b, c, value=-2)", triple(), OP(a.clone().addcdiv_(b, c, {-2})), EACH(a - 2 * b / c)},
    {"a.eq(b) + a.ne(0) * 2 + a.lt(b) * 4 + a.le(0) * 8 + a.gt(0) * 16 + a.ge(b) * 32", tied_pair(),
     OP(a.eq(b) + a.ne(0) * 2 + a.lt(b) * 4 + a.le(0) * 8 + a.gt(0) * 16 + a.ge(b) * 32),
     EACH((a == b) + (a != 0) * 2 + (a < b) * 4 + (a <= 0) * 8 + (a > 0) * 16 + (a >= b) * 32), kInt64},
    {"a.max(b) + torch.min(a, b) * 2", pairs() + tied_pair(), OP(a.max(b) + min(a, b) * 2), EACH(std::max(a, b) + std::min(a, b) * 2)},
    {"a.min(b)", tied_pair(), OP(a.min(b)), EACH(std::min(a, b))},
    {"a.clamp_min(0)", kinked(), OP(a.clamp_min(0)), EACH(std::max(a, 0.0))},
    {"a.clamp_max(1)", kinked(), OP(a.clamp_max(1)), EACH(std::min(a, 1.0))},
    {"a.clip(0, 2).clone().clip_(max=1)", box(), OP(a.clip(0, 2).clone().clip_({}, 1)), EACH(std::clamp(a, 0.0, 1.0))},
    {"a.any(1)", one({{8, 2}}, kTied) + one({{2, 0}}), OP(a.any(1)),
     TRUTH(ref::reduce(a, [](const Line& line) -> double { return std::ranges::count(line, 0) < std::ssize(line); }, 1)), kBool},
    {"a.all(-1, True)", one({{8, 2}}, kTied) + one({{2, 0}}), OP(a.all(-1, true)),
     TRUTH(ref::reduce(a, [](const Line& line) -> double { return std::ranges::count(line, 0) == 0; }, 1, true)), kBool},
    {"a.any() > a.all()", one({{3, 4}}, kMask), OP(a.any() > a.all()), ELEMENTS(DIMS(), i.empty()), kBool},

    // Views and conversions.
    {"a.view(4, -1).t()", one({{2, 6}}), OP(a.view({4, -1}).t()), ELEMENTS(DIMS(3, 4), a.data[i[1] * 3 + i[0]])},
    {"a.view_as(b) + b.t().reshape_as(b)", many({{{6}, {2, 3}}}), OP(a.view_as(b) + b.t().reshape_as(b)),
     ELEMENTS(DIMS(2, 3), a.data[i[0] * 3 + i[1]] + b.at({(i[0] * 3 + i[1]) % 2, (i[0] * 3 + i[1]) / 2}))},
    {"a.expand_as(b)", many({{{3}, {2, 3}}}, {kAny, kMask}), OP(a.expand_as(b)), TRUTH(ref::expand(a, b.shape))},
    {"a.type_as(b) + a.to(b)", many({{{3}, {2}}}, {kLabel}), OP(a.type_as(b) + a.to(b)), TRUTH(ref::each({a}, FORMULA(2 * a)))},
    {"a.diagonal()", one({{3, 4}}), OP(a.diagonal()), ELEMENTS(DIMS(3), a.at({i[0], i[0]}))},
    {"a.diagonal(-1, 2, 0)", box(), OP(a.diagonal({-1, 2, 0})), ELEMENTS(DIMS(3, 2), a.at({i[1], i[0], i[1] + 1}))},
    {"a.diagonal(9)", one({{3, 4}}), OP(a.diagonal({9})), ELEMENTS(DIMS(0), a.at(i))},

    // Factories.
    {"a.new_zeros(2) + a.new_ones(3, 1) + a.new_full((), 2)", box(), OP(a.new_zeros({2}) + a.new_ones({3, 1}) + a.new_full({}, 2)),
     TRUTH(generate({3, 2}, [](const Index&) { return 3; }))},
    {"a.new_tensor([1, 2, 3]) * a", one({{3}}), OP(a.new_tensor({1, 2, 3}, {3}) * a), ELEMENTS(DIMS(3), a.at(i) * (i[0] + 1))},
    {"torch.arange(7, -2, -3)", box(), OP(arange(7, -2, -3, {.device = a.device()})), ELEMENTS(DIMS(3), 7 - 3 * i[0]), kInt64},
    {"torch.arange(0.5, 2.1, 0.4)", box(), OP(arange(0.5, 2.1, 0.4, {.device = a.device()})),
     ELEMENTS(DIMS(4), static_cast<float>(0.5 + 0.4 * i[0])), DType::kFloat32},
    {"torch.arange(2, 6, dtype=a.dtype)", box(), OP(arange(2, 6, like(a))), ELEMENTS(DIMS(4), 2 + i[0])},
    {"torch.linspace(9, 2, 6, dtype=a.dtype)", box(), OP(linspace(9, 2, 6, like(a))), ELEMENTS(DIMS(6), 9 - 1.4 * i[0])},
    {"torch.eye(3, 4, dtype=a.dtype)", box(), OP(eye(3, 4, like(a))), ELEMENTS(DIMS(3, 4), i[0] == i[1])},
    {"torch.tensor(0.5) * a + torch.tensor(2)", box(), OP(tensor(0.5, {.device = a.device()}) * a + tensor(2, {.device = a.device()})), EACH(a / 2 + 2)},
    {"torch.stack(torch.meshgrid(a, b, indexing='ij'))", many({{{2}, {3}}}), OP(stack(meshgrid({a, b}))),
     ELEMENTS(DIMS(2, 2, 3), i[0] == 0 ? a.data[i[1]] : b.data[i[2]])},
    {"torch.stack(torch.meshgrid(a, b, indexing='xy'))", many({{{2}, {3}}}), OP(stack(meshgrid({a, b}, {Indexing::kXY}))),
     ELEMENTS(DIMS(2, 3, 2), i[0] == 0 ? a.data[i[2]] : b.data[i[1]])},
  };
  // clang-format on
}

}  // namespace tandem::test::pointwise_rows
