// The rows for slicing, joining, masking and statistics.
#include <algorithm>
#include <cmath>

#include "tests/ops/reference.h"
#include "tests/ops/reference_layers.h"
#include "tests/ops/rows.h"

namespace tandem::test::selection_rows {
namespace {

using enum Draw;
using ref::Line;

Cases box() { return one({{2, 3, 4}}); }
Cases tied_box() { return box() + one({{2, 3, 4}}, kTied); }

double smallest(const Line& line) { return std::ranges::min(line); }
double first_dip(const Line& line) {
  return static_cast<double>(std::ranges::min_element(line) - line.begin());
}

double sum_of(const Line& line, const std::function<double(double)>& f) {
  double sum = 0;
  for (double x : line) {
    sum += f(x);
  }
  return sum;
}

template <int kCorrection>
double variance(const Line& line) {
  return sum_of(line,
                [&](double x) { return std::pow(x - ref::average(line), 2); }) /
         static_cast<double>(line.size() - kCorrection);
}

template <int kP>
double norm(const Line& line) {
  return std::pow(
      sum_of(line, [](double x) { return std::pow(std::abs(x), kP); }),
      1.0 / kP);
}

}  // namespace

std::vector<Sample> all() {
  using ref::largest, ref::reduce;
  constexpr DType kBool = DType::kBool, kInt64 = DType::kInt64;
  // clang-format off
  return {
    // Slices and indices.
    {"a[:, :, -3::2]", box(), OP(a.slice(2, -3, {}, 2)), ELEMENTS(DIMS(2, 3, 2), a.at({i[0], i[1], 1 + 2 * i[2]}))},
    {"a[:, 2:1]", box(), OP(a.slice(1, 2, 1)), TRUTH(ref::slice(a, 1, 0, 0))},
    {"a[-1][1]", box(), OP(a[-1][1]), ELEMENTS(DIMS(4), a.at({1, 1, i[0]}))},
    {"a[1, None, ..., -9:3]", box(), OP(a.index({1, kNewAxis, kEllipsis, Slice(-9, 3)})),
     ELEMENTS(DIMS(1, 3, 3), a.at({1, i[1], i[2]}))},
    {"a[b - 1]", many({{{3, 4}, {2, 5}}}, {kAny, kLabel}), OP(a[b - 1]),
     ELEMENTS(DIMS(2, 5, 4), a.at({whole(b.at({i[0], i[1]}) + 2) % 3, i[2]}))},
    {"a[:, b, c]", many({{{2, 3, 4}, {5, 1}, {2}}}, {kAny, kLabel, kLabel}), OP(a.index({Slice(), b, c})),
     ELEMENTS(DIMS(2, 5, 2), a.at({i[0], whole(b.data[i[1]]), whole(c.data[i[2]])}))},
    {"a[:, b, 1:, b]", many({{{2, 3, 3, 4}, {5}}}, {kAny, kLabel}), OP(a.index({Slice(), b, Slice(1), b})),
     ELEMENTS(DIMS(5, 2, 2), a.at({i[1], whole(b.data[i[0]]), i[2] + 1, whole(b.data[i[0]])}))},
    {"a[b, :, c]", many({{{3, 2, 3}, {}, {4}}}, {kAny, kLabel, kLabel}), OP(a.index({b, Slice(), c})),
     ELEMENTS(DIMS(2, 4), a.at({whole(b.data[0]), i[0], whole(c.data[i[1]])}))},
    {"a.flip((0, -1))", box(), OP(a.flip({0, -1})), ELEMENTS(DIMS(2, 3, 4), a.at({1 - i[0], i[1], 3 - i[2]}))},
    {"a.clone().index_put_((b,), c)", many({{{4, 2}, {3}, {2}}}, {kAny, kLabel, kAny}), OP(a.clone().index_put_({b}, c)),
     ELEMENTS(DIMS(4, 2), std::ranges::count(b.data, i[0]) > 0 ? c.data[i[1]] : a.at(i))},
    {"a.clone().index_put_((b.new_tensor([2, -3]), b), c)", many({{{3, 3}, {2}, {2}}}, {kAny, kLabel, kAny}),
     OP(a.clone().index_put_({tensor(std::vector<int64_t>{2, -3}, {2}), b}, c)),
     ELEMENTS(DIMS(3, 3), i[0] != 1 && i[1] == whole(b.data[1 - i[0] / 2]) ? c.data[1 - i[0] / 2] : a.at(i))},
    {"a.clone().index_put_((b,), c[None])", many({{{2, 3, 4}, {2, 3}, {4}}}, {kAny, kMask, kAny}), OP(a.clone().index_put_({b}, c.unsqueeze(0))),
     ELEMENTS(DIMS(2, 3, 4), b.at({i[0], i[1]}) != 0 ? c.data[i[2]] : a.at(i))},

    // Cutting and joining.
    {"a.split(3, -1)[1]", box(), OP(a.split(3, -1)[1]), TRUTH(ref::slice(a, 2, 3, 1))},
    {"a.split([1, 0, 2], 1)[2]", box(), OP(a.split({1, 0, 2}, 1)[2]), TRUTH(ref::slice(a, 1, 1, 2))},
    {"torch.cat(a.chunk(2, 1), 1)", box(), OP(cat(a.chunk(2, 1), 1)), TRUTH(a)},
    {"a.chunk(2, 1)[0]", box(), OP(a.chunk(2, 1)[0]), TRUTH(ref::slice(a, 1, 0, 2))},
    {"torch.stack([a, b, a], -2)", many({{{2, 4}, {2, 4}}}), OP(stack({a, b, a}, -2)),
     ELEMENTS(DIMS(2, 3, 4), (i[1] == 1 ? b : a).at({i[0], i[2]}))},
    {"a.repeat(2, 1, 3)", one({{3, 2}}), OP(a.repeat({2, 1, 3})), ELEMENTS(DIMS(2, 3, 6), a.at({i[1], i[2] % 2}))},
    {"a.unflatten(2, (1, -1, 2)).squeeze()", box(), OP(a.unflatten(2, {1, -1, 2}).squeeze()),
     TRUTH(ref::reshape(a, {2, 3, 2, 2}))},
    {"torch.bmm(a, b)", many({{{2, 3, 4}, {2, 4, 2}}}), OP(bmm(a, b)), TRUTH(ref::matmul(a, b))},

    // Masks.
    {"a.clamp(0, 1)", tied_box(), OP(a.clamp(0, 1)), EACH(std::clamp(a, 0.0, 1.0))},
    {"a.clamp(max=0.5)", box(), OP(a.clamp({}, 0.5)), EACH(std::min(a, 0.5))},
    {"a.clone().clamp_(0)", tied_box(), OP(a.clone().clamp_(0)), EACH(std::max(a, 0.0))},
    {"a.masked_fill(b, 2.5)", many({{{2, 3, 4}, {3, 1}}}, {kAny, kMask}), OP(a.masked_fill(b, 2.5)), EACH(b != 0 ? 2.5 : a)},
    {"a.clone().masked_fill_(b, 2)", many({{{2, 3}, {3}}}, {kAny, kMask}), OP(a.clone().masked_fill_(b, 2)), EACH(b != 0 ? 2 : a)},
    {"a.tril()", box(), OP(a.tril()), ELEMENTS(DIMS(2, 3, 4), i[2] <= i[1] ? a.at(i) : 0)},
    {"a.triu(1)", box(), OP(a.triu(1)), ELEMENTS(DIMS(2, 3, 4), i[2] > i[1] ? a.at(i) : 0)},
    {"(a > 0) & (a < 1) | a.logical_not()", tied_box(), OP(((a > 0) & (a < 1)) | a.logical_not()), EACH(a >= 0 && a < 1), kBool},

    // Extremes.
    {"a.max()", tied_box(), OP(a.max()), TRUTH(reduce(a, largest))},
    {"a.min()", tied_box(), OP(a.min()), TRUTH(reduce(a, smallest))},
    {"a.amin((0, 2))", tied_box(), OP(a.amin({0, 2})), TRUTH(reduce(a, smallest, {0, 2}))},
    {"a.max(1).values", tied_box(), OP(a.max(1).values), TRUTH(reduce(a, largest, 1))},
    {"a.min(-1, True).values", tied_box(), OP(a.min(-1, true).values), TRUTH(reduce(a, smallest, 2, true))},
    {"a.min(1).indices", tied_box(), OP(a.min(1).indices), TRUTH(reduce(a, first_dip, 1)), kInt64},
    {"a.argmax()", tied_box(), OP(a.argmax()), TRUTH(reduce(a, ref::first_peak)), kInt64},
    {"a.argmin()", tied_box(), OP(a.argmin()), TRUTH(reduce(a, first_dip)), kInt64},

    // Statistics.
    {"a.var()", box(), OP(a.var()), TRUTH(reduce(a, variance<1>))},
    {"a.var((0, 2), correction=0, keepdim=True)", box(), OP(a.var({0, 2}, {0, true})),
     TRUTH(reduce(a, variance<0>, {0, 2}, true))},
    {"a.std(1)", box(), OP(a.std(1)), TRUTH(ref::each({reduce(a, variance<1>, 1)}, FORMULA(std::sqrt(a))))},
    {"a.norm()", box(), OP(a.norm()), TRUTH(reduce(a, norm<2>))},
    {"a.norm(2, 1)", box() + one({{20, 2}}, kTied), OP(a.norm(2, 1)), TRUTH(reduce(a, norm<2>, 1))},
    {"a.norm(1, 1, True)", tied_box(), OP(a.norm(1, 1, true)), TRUTH(reduce(a, norm<1>, 1, true))},
    {"a.norm(3, (0, 2))", box(), OP(a.norm(3, {0, 2})), TRUTH(reduce(a, norm<3>, {0, 2}))},
    {"a.norm(float('inf'))", tied_box(), OP(a.norm(INFINITY)), TRUTH(reduce(ref::each(in, FORMULA(std::abs(a))), largest))},
    {"a.softmax(1)", one({{2, 3, 4}, {2, 0}, {3, 600}}), OP(a.softmax(1)),
     TRUTH(ref::each({ref::log_softmax(a, 1)}, FORMULA(std::exp(a))))},
    {"a.logsumexp(1)", box(), OP(a.logsumexp(1)),
     TRUTH(reduce(a, [](const Line& line) { return std::log(sum_of(line, [](double x) { return std::exp(x); })); }, 1))},
  };
  // clang-format on
}

}  // namespace tandem::test::selection_rows
