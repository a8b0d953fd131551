// The rows for the ops that order or move elements: sorts, scans, rolls and
// scatters.
#include <algorithm>
#include <functional>
#include <numeric>

#include "tests/ops/reference.h"
#include "tests/ops/rows.h"

namespace tandem::test::ordering_rows {
namespace {

using enum Draw;
using ref::Line;

Cases box() { return one({{2, 3, 4}}); }
Cases boxes() { return one({{2, 3, 4}, {2, 0, 3}, {0, 3, 2}, {2, 1, 1}}); }
Cases tied_box() { return one({{2, 7, 3}}, kTied); }

// Maps each line along `dim` to one that is at least `size` long.
Values along(const Values& x, int64_t dim, Line (*f)(const Line&),
             std::optional<int64_t> size = {}) {
  Shape shape = x.shape;
  shape[dim] = size.value_or(shape[dim]);
  return generate(shape, [&](const Index& i) {
    Line line;
    Index at = i;
    for (at[dim] = 0; at[dim] < x.shape[dim]; ++at[dim]) {
      line.push_back(x.at(at));
    }
    return f(line)[i[dim]];
  });
}

template <class Combine>
Line running(const Line& line) {
  Line totals(line.size());
  std::partial_sum(line.begin(), line.end(), totals.begin(), Combine());
  return totals;
}

double product(const Line& line) {
  return std::accumulate(line.begin(), line.end(), 1.0, std::multiplies());
}

template <class Order>
Line sorted(const Line& line) {
  Line values = line;
  std::ranges::sort(values, Order());
  return values;
}

template <class Order>
Line places(const Line& line) {
  Line order(line.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, Order(),
                           [&](double place) { return line[whole(place)]; });
  return order;
}

Values scatter(Values x, int64_t dim, const Values& index,
               const Values& source) {
  for_each_index(index.shape, [&](const Index& i) {
    Index to = i;
    to[dim] = whole(index.at(i));
    x.data[x.position(to)] = source.at(i);
  });
  return x;
}

Values index_add(const Values& x, const Values& index, const Values& source) {
  return ref::scatter_add(
      x, 1, ref::expand(ref::reshape(index, {index.shape[0], 1}), source.shape),
      source);
}

using Up = std::less<>;
using Down = std::greater<>;

}  // namespace

std::vector<Sample> all() {
  constexpr DType kInt64 = DType::kInt64;
  // clang-format off
  return {
    // Scans. 70 neighbouring lines are more than advance together.
    {"a.cumsum(1)", boxes() + one({{2, 3, 70}}), OP(a.cumsum(1)), TRUTH(along(a, 1, running<std::plus<>>))},
    {"a.cumsum(-1)", one({{}}), OP(a.cumsum(-1)), TRUTH(a)},
    {"a.cumsum(-1)", one({{2, 5}}, kMask), OP(a.cumsum(-1)), TRUTH(along(a, 1, running<std::plus<>>)), kInt64},
    {"a.cumprod(1)", boxes() + tied_box(), OP(a.cumprod(1)), TRUTH(along(a, 1, running<std::multiplies<>>))},
    {"a.cumprod(0)", one({{}}), OP(a.cumprod(0)), TRUTH(a)},
    {"a.prod()", one({{2, 3}, {}, {0, 2}}), OP(a.prod()), TRUTH(ref::reduce(a, product))},
    {"a.prod(1)", boxes() + one({{9, 3}}, kTied), OP(a.prod(1)), TRUTH(ref::reduce(a, product, 1))},
    {"a.prod(-1, True)", box(), OP(a.prod(-1, true)), TRUTH(ref::reduce(a, product, 2, true))},

    // Sorts. PyTorch keeps the order of ties only if it is asked to.
    {"a.sort(stable=True).values", one({{2, 3, 4}, {1, 2, 37}}), OP(a.sort().values), TRUTH(along(a, 2, sorted<Up>))},
    {"a.sort(dim=1, descending=True, stable=True).values", boxes() + tied_box(), OP(a.sort(1, {true}).values), TRUTH(along(a, 1, sorted<Down>))},
    {"a.sort(dim=1, stable=True).indices", boxes() + tied_box(), OP(a.sort(1).indices), TRUTH(along(a, 1, places<Up>)), kInt64},
    {"a.argsort(dim=-2, descending=True, stable=True)", box() + tied_box(), OP(a.argsort(-2, {true})), TRUTH(along(a, 1, places<Down>)), kInt64},
    {"a.sort().values", one({{}}), OP(a.sort().values), TRUTH(a)},
    {"a.topk(3).values", one({{2, 3, 4}, {1, 2, 37}, {2, 0, 3}}), OP(a.topk(3).values), TRUTH(along(a, 2, sorted<Down>, 3))},
    {"a.topk(0, 1).values", box(), OP(a.topk(0, 1).values), TRUTH(along(a, 1, sorted<Down>, 0))},
    {"a.topk(2, 0, False).indices", one({{9, 3}}), OP(a.topk(2, 0, {false}).indices), TRUTH(along(a, 0, places<Up>, 2)), kInt64},

    // Rearranging.
    {"a.roll((-1, 6), (1, -1))", box(), OP(a.roll({-1, 6}, {1, -1})), ELEMENTS(DIMS(2, 3, 4), a.at({i[0], (i[1] + 1) % 3, (i[2] + 2) % 4}))},
    {"a.roll(2)", one({{2, 3}}), OP(a.roll(2)), ELEMENTS(DIMS(2, 3), a.data[(i[0] * 3 + i[1] + 4) % 6])},
    {"a.roll(3, 1)", one({{2, 3}, {2, 0}}), OP(a.roll(3, 1)), TRUTH(a)},
    {"a.repeat_interleave(2, 1)", box(), OP(a.repeat_interleave(2, 1)), ELEMENTS(DIMS(2, 6, 4), a.at({i[0], i[1] / 2, i[2]}))},
    {"a.repeat_interleave(3)", one({{2, 2}}), OP(a.repeat_interleave(3)), ELEMENTS(DIMS(12), a.data[i[0] / 3])},
    {"a.repeat_interleave(torch.tensor([2, 0, 1]), -1)", one({{2, 3}}), OP(a.repeat_interleave(tensor(std::vector<int64_t>{2, 0, 1}, {3}), -1)),
     ELEMENTS(DIMS(2, 3), a.at({i[0], i[1] / 2 * 2}))},
    {"a.unfold(1, 3, 2)", one({{2, 6, 2}}), OP(a.unfold(1, 3, 2)), ELEMENTS(DIMS(2, 2, 2, 3), a.at({i[0], 2 * i[1] + i[3], i[2]}))},

    // Scatters. PyTorch leaves open which of two values for one element counts.
    {"a.scatter(1, b, c)", many({{{2, 3, 4}, {2, 1, 4}, {2, 1, 4}}, {{3, 4}, {0, 1}, {0, 1}}}, {kAny, kLabel}), OP(a.scatter(1, b, c)), TRUTH(scatter(a, 1, b, c))},
    {"a.clone().scatter_(0, b, c[:1, :2])", many({{{3, 4}, {1, 2}, {2, 3}}}, {kAny, kLabel}), OP(a.clone().scatter_(0, b, c)), TRUTH(scatter(a, 0, b, c))},
    {"a.clone().t().scatter_(-1, b, 7)", many({{{4, 3}, {2, 3}}}, {kAny, kLabel}), OP(a.clone().t().scatter_(-1, b, 7)),
     TRUTH(scatter(ref::permute(a, {1, 0}), 1, b, {{}, {7}}))},
    {"a.clone().scatter_add_(1, b, c)", many({{{2, 3}, {2, 5}, {2, 5}}}, {kAny, kLabel}), OP(a.clone().scatter_add_(1, b, c)), TRUTH(ref::scatter_add(a, 1, b, c))},
    {"a.index_add(1, b, c)", many({{{2, 3, 2}, {5}, {2, 5, 2}}, {{2, 3, 2}, {0}, {2, 0, 2}}}, {kAny, kLabel}), OP(a.index_add(1, b, c)), TRUTH(index_add(a, b, c))},
    {"a.clone().index_add_(-2, b, c, alpha=2)", many({{{2, 3, 2}, {5}, {2, 5, 2}}}, {kAny, kLabel}), OP(a.clone().index_add_(-2, b, c, {2})),
     TRUTH(index_add(a, b, ref::each({c}, FORMULA(2 * a))))},
  };
  // clang-format on
}

}  // namespace tandem::test::ordering_rows
