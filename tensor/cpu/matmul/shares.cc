#include <algorithm>

#include "tensor/cpu/matmul/blocked.h"
#include "tensor/cpu/matmul/panel.h"
#include "tensor/cpu/parallel.h"

namespace tandem::internal::cpu {
namespace {

// Fetching and packing the right operand costs about as much as this many more
// rows would, and fetching the left as this many more columns. The left counts
// for more, since the kernels before and after a product share out its rows.
constexpr int64_t kRightCostInRows = 12;
constexpr int64_t kLeftCostInColumns = 24;

// A share of the depth is at least this deep, and this many times the sum of
// the other two sides.
constexpr int64_t kMinDepthShare = 256;
constexpr int64_t kMinDepthRatio = 2;

Range range_of(int64_t index, int64_t count, int64_t total, int64_t unit = 1) {
  if (count == 1) {
    return {0, total};
  }
  const Piece piece(index, count, divide_up(total, unit));
  const int64_t first = piece.first * unit;
  return {first, std::min(piece.size * unit, total - first)};
}

}  // namespace

ProductSplit::ProductSplit(int64_t m, int64_t n, int64_t k, int count,
                           bool may_cut_depth)
    : m_(m), n_(n), k_(k) {
  if (count == 1) {
    return;
  }
  if (may_cut_depth &&
      k / count >= std::max(kMinDepthShare, kMinDepthRatio * (m + n))) {
    depth_parts_ = count;
    return;
  }
  int64_t least = INT64_MAX;
  for (int across = 1; across <= count; ++across) {
    if (count % across != 0) {
      continue;
    }
    const int64_t rows = divide_up(m, count / across);
    const int64_t columns = divide_up(n, across * kMaxLanes) * kMaxLanes;
    if (const int64_t cost =
            (rows + kRightCostInRows) * columns + kLeftCostInColumns * rows;
        cost < least) {
      least = cost;
      row_parts_ = count / across;
      column_parts_ = across;
    }
  }
}

ProductShare ProductSplit::operator[](int64_t index) const {
  return {range_of(index / column_parts_, row_parts_, m_),
          range_of(index % column_parts_, column_parts_, n_, kMaxLanes),
          range_of(index, depth_parts_, k_)};
}

}  // namespace tandem::internal::cpu
