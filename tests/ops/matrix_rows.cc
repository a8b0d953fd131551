// The rows for matrix products, inverses, distances and einsum.
#include <cmath>

#include "autograd/free_functions.h"
#include "tests/ops/reference.h"
#include "tests/ops/rows.h"

namespace tandem::test::matrix_rows {
namespace {

Values distances(const Values& a, const Values& b, double p) {
  return generate({a.shape[0], a.shape[1], b.shape[0]}, [&](const Index& i) {
    const auto term = [&](int64_t k) {
      return std::pow(std::abs(a.at({i[0], i[1], k}) - b.at({i[2], k})), p);
    };
    return std::pow(sum_below(a.shape[2], term), 1 / p);
  });
}

// By cofactors, of the matrices in [N, 3, 3] plus 6 on their antidiagonal.
Values shifted_inverse(const Values& x) {
  return generate(x.shape, [&](const Index& i) {
    const auto at = [&](int64_t row, int64_t column) {
      return x.at({i[0], row % 3, column % 3}) +
             (row % 3 + column % 3 == 2 ? 6 : 0);
    };
    const auto cofactor = [&](int64_t row, int64_t column) {
      return at(row + 1, column + 1) * at(row + 2, column + 2) -
             at(row + 1, column + 2) * at(row + 2, column + 1);
    };
    return cofactor(i[2], i[1]) /
           sum_below(3, [&](int64_t k) { return at(0, k) * cofactor(0, k); });
  });
}

}  // namespace

std::vector<Sample> all() {
  // clang-format off
  return {
    {"a.mm(b)", many({{{2, 3}, {3, 4}}}), OP(a.mm(b)), TRUTH(ref::matmul(a, b))},
    {"a.bmm(b)", many({{{2, 2, 3}, {2, 3, 4}}}), OP(a.bmm(b)), TRUTH(ref::matmul(a, b))},
    {"torch.outer(a, b)", many({{{2}, {3}}}), OP(outer(a, b)), ELEMENTS(DIMS(2, 3), a.data[i[0]] * b.data[i[1]])},
    {"(a + 6 * torch.eye(3, dtype=a.dtype).flip(0)).inverse()", one({{2, 3, 3}, {0, 3, 3}}), OP((a + 6 * eye(3, {a.dtype(), a.device()}).flip(0)).inverse()),
     TRUTH(shifted_inverse(a))},
    {"torch.cdist(a, b)", many({{{2, 3, 4}, {5, 4}}}), OP(cdist(a, b)), TRUTH(distances(a, b, 2))},
    {"torch.cdist(a, b + 4)", many({{{1, 27, 4}, {2, 4}}}), OP(cdist(a, b + 4)), TRUTH(distances(a, ref::each({b}, FORMULA(a + 4)), 2))},
    {"torch.cdist(a, b, 1)", many({{{2, 3, 4}, {5, 4}}}), OP(cdist(a, b, {1})), TRUTH(distances(a, b, 1))},
    {"torch.einsum('ij,kj->ik', a, b)", many({{{2, 3}, {4, 3}}, {{2, 0}, {4, 0}}, {{2, 3}, {4, 1}}}), OP(einsum("ij,kj->ik", {a, b})),
     ELEMENTS(DIMS(2, 4), sum_below(a.shape[1], [&](int64_t j) { return a.at({i[0], j}) * b.at({i[1], j}); }))},
    {"torch.einsum('b h d n, b h e n -> b e h d', a, b)", many({{{2, 3, 2, 5}, {2, 3, 4, 5}}}), OP(einsum("b h d n, b h e n -> b e h d", {a, b})),
     ELEMENTS(DIMS(2, 4, 3, 2), sum_below(5, [&](int64_t n) { return a.at({i[0], i[2], i[3], n}) * b.at({i[0], i[2], i[1], n}); }))},
    {"torch.einsum('...ja,...jB', a, b)", many({{{2, 1, 3, 2}, {4, 3, 1}}}), OP(einsum("...ja,...jB", {a, b})),
     ELEMENTS(DIMS(2, 4, 1, 2), sum_below(3, [&](int64_t j) { return a.at({i[0], 0, j, i[3]}) * b.at({i[1], j, 0}); }))},
    {"torch.einsum('iji->j', a)", one({{3, 2, 3}}), OP(einsum("iji->j", {a})),
     ELEMENTS(DIMS(2), sum_below(3, [&](int64_t k) { return a.at({k, i[0], k}); }))},
    {"torch.einsum('i,jk->ji', a, b)", many({{{2}, {3, 4}}}), OP(einsum("i,jk->ji", {a, b})),
     ELEMENTS(DIMS(3, 2), a.data[i[1]] * sum_below(4, [&](int64_t k) { return b.at({i[0], k}); }))},
    {"torch.einsum('bi,ij,bj->b', a, b, a)", many({{{2, 3}, {3, 3}}}), OP(einsum("bi,ij,bj->b", {a, b, a})),
     ELEMENTS(DIMS(2), sum_below(9, [&](int64_t k) { return a.at({i[0], k / 3}) * b.data[k] * a.at({i[0], k % 3}); }))},
  };
  // clang-format on
}

}  // namespace tandem::test::matrix_rows
