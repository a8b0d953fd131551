// The rows for the free functions of elementwise.h, products.h, statistics.h,
// searching.h, indexed.h and arranging.h.
#include <algorithm>
#include <cmath>

#include "tests/ops/reference.h"
#include "tests/ops/rows.h"

namespace tandem::test::derived_rows {
namespace {

using enum Draw;
using ref::Line;

Cases plain(Draw draw = kAny) { return one({{3, 5}}, draw); }
Cases pairs(Draw a = kAny, Draw b = kAny) {
  return many({{{3, 1}, {5}}}, {a, b});
}
Cases scattered() { return many({{{3}, {6}, {6}}}, {kAny, kLabel, kAny}); }

double nth(Line line, size_t n) {
  std::ranges::sort(line);
  return line[n];
}
double third(const Line& line) { return nth(line, 2); }
double at_three_eighths(const Line& line) {
  return (nth(line, 1) + nth(line, 2)) / 2;
}

// The elements of a matrix's row, up to column i[1].
Line so_far(const Values& x, const Index& i) {
  const auto row = x.data.begin() + i[0] * x.shape[1];
  return {row, row + i[1] + 1};
}
double log_total(const Line& line) {
  return std::log(sum_below(std::ssize(line),
                            [&](int64_t k) { return std::exp(line[k]); }));
}

// x[at], and the values that `index` sends there.
Line sent_to(int64_t at, const Values& x, const Values& index,
             const Values& source) {
  Line line{x.data[at]};
  for (size_t k = 0; k < index.data.size(); ++k) {
    if (whole(index.data[k]) == at) {
      line.push_back(source.data[k]);
    }
  }
  return line;
}
double product(const Line& line) {
  double all = 1;
  for (const double factor : line) {
    all *= factor;
  }
  return all;
}

}  // namespace

std::vector<Sample> all() {
  constexpr DType kInt64 = DType::kInt64;
  using enum ScatterReduction;
  // clang-format off
  return {
    {"a.log10()", plain(kPositive), OP(log10(a)), EACH(std::log10(a))},
    {"a.exp2()", plain(), OP(exp2(a)), EACH(std::exp2(a))},
    {"a.sinh()", plain(), OP(sinh(a)), EACH(std::sinh(a))},
    {"a.cosh()", plain(), OP(cosh(a)), EACH(std::cosh(a))},
    {"a.asinh()", plain(), OP(asinh(a)), EACH(std::asinh(a))},
    {"a.erfc()", plain(), OP(erfc(a)), EACH(std::erfc(a))},
    {"a.trunc()", plain(), OP(trunc(a)), EACH(std::trunc(a))},
    {"a.fmod(-0.75)", plain(), OP(fmod(a, -0.75)), EACH(std::fmod(a, -0.75))},
    {"a.hypot(b)", pairs(), OP(hypot(a, b)), EACH(std::hypot(a, b))},
    {"a.logaddexp(b)", pairs(), OP(logaddexp(a, b)), EACH(std::log(std::exp(a) + std::exp(b)))},
    {"a.xlogy(b)", pairs(kAny, kPositive), OP(xlogy(a, b)), EACH(a * std::log(b))},
    {"(a * 5 - 7) & (b * 3 - 2)", pairs(kLabel, kLabel), OP(bitwise_and(a * 5 - 7, b * 3 - 2)), EACH(whole(a * 5 - 7) & whole(b * 3 - 2)), kInt64},
    {"(a * 5 - 7) ^ (b * 3 - 2)", pairs(kLabel, kLabel), OP(bitwise_xor(a * 5 - 7, b * 3 - 2)), EACH(whole(a * 5 - 7) ^ whole(b * 3 - 2)), kInt64},

    {"a.diag(1)", one({{3}}), OP(diag(a, 1)), ELEMENTS((DIMS(4, 4)), i[1] == i[0] + 1 ? a.data[i[0]] : 0)},
    {"torch.kron(a, b)", many({{{2, 3}, {3, 2}}}), OP(kron(a, b)), ELEMENTS((DIMS(6, 6)), a.at({i[0] / 3, i[1] / 2}) * b.at({i[0] % 3, i[1] % 2}))},
    {"torch.tensordot(a, b, 1)", many({{{2, 3}, {3, 4}}}), OP(tensordot(a, b, 1)), TRUTH(ref::matmul(a, b))},
    {"a.rot90()", plain(), OP(rot90(a)), ELEMENTS((DIMS(5, 3)), a.at({i[1], 4 - i[0]}))},

    {"a.median(1).values", plain(), OP(median(a, 1).values), TRUTH(ref::reduce(a, third, 1))},
    {"a.quantile(0.375, 1)", plain(), OP(quantile(a, 0.375, {.dim = 1})), TRUTH(ref::reduce(a, at_three_eighths, 1))},
    {"a.cummax(1).values", plain(), OP(cummax(a, 1).values), ELEMENTS((a.shape), ref::largest(so_far(a, i)))},
    {"a.logcumsumexp(1)", plain(), OP(logcumsumexp(a, 1)), ELEMENTS((a.shape), log_total(so_far(a, i)))},
    {"torch.bucketize(a, b.sort().values)", many({{{7}, {5}}}, {kLabel, kLabel}), OP(bucketize(a, b.sort().values)), ELEMENTS((a.shape), sum_below(5, [&](int64_t k) { return b.data[k] < a.at(i); })), kInt64},
    {"a.scatter_reduce(0, b, c, 'amax')", scattered(), OP(scatter_reduce(a, 0, b, c, kAmax)), ELEMENTS((a.shape), ref::largest(sent_to(i[0], a, b, c)))},
    {"a.scatter_reduce(0, b, c, 'prod')", scattered(), OP(scatter_reduce(a, 0, b, c, kProd)), ELEMENTS((a.shape), product(sent_to(i[0], a, b, c)))},
    {"a.scatter_reduce(0, b, c, 'mean')", scattered(), OP(scatter_reduce(a, 0, b, c, kMean)), ELEMENTS((a.shape), ref::average(sent_to(i[0], a, b, c)))},
  };
  // clang-format on
}

}  // namespace tandem::test::derived_rows
