#include "tensor/cpu/matmul/blocked.h"

#include <algorithm>

#include "tensor/cpu/matmul/matmul.h"
#include "tensor/cpu/matmul/panel.h"
#include "tensor/cpu/parallel.h"
#include "tensor/cpu/process/host_memory.h"

namespace tandem::internal::cpu {
namespace {

// Sizes are in floats.
constexpr int64_t kWideDepth = 256;
constexpr int64_t kWideBlock = 256 * 256;
constexpr int64_t kThinRows = kMaxPackedRows;
constexpr int64_t kThinColumns = kPackedColumns;
constexpr int64_t kStreamedRows = 8;
constexpr int64_t kStreamedResults = 4096;
constexpr int64_t kMinDotDepth = 32;
constexpr int64_t kDotDepth = 4096;
// A matrix that spans at most this many floats fits in L1 without packing.
constexpr int64_t kSmall = 4096;
// Rows of a transposed left operand that are packed at once: whole cache lines.
constexpr int64_t kSlabRows = 16 * kStripRows;
// Beyond this depth, prefetched columns would be evicted before their use.
constexpr int64_t kMaxLookaheadDepth = 1024;
constexpr int64_t kStackFloats = 10 << 10;

// Ensures that prepacking never changes the method, and with it the rounding.
static_assert(kMinPackedRows > kMaxFewRows && kMinPackedColumns > kMaxFewRows);

// How deep each share must be for split-K, whose copies of the result cost a
// pass each. Reading another core's cache costs more than adding a small one.
int64_t least_depth(int64_t m, int64_t n, ProductSplit::DepthCut cut) {
  constexpr int64_t kSmallResult = 1 << 16;
  if (cut == ProductSplit::DepthCut::kGladly) {
    const int64_t side = std::min(m, n);
    return std::max<int64_t>(64, m * n <= kSmallResult ? side / 2 : 4 * side);
  }
  return cut == ProductSplit::DepthCut::kNever
             ? INT64_MAX
             : std::max<int64_t>(256, 2 * (m + n));
}

Range range_of(int64_t index, int64_t count, int64_t total, int64_t unit = 1) {
  if (count == 1) {
    return {0, total};
  }
  const Piece piece(index, count, divide_up(total, unit));
  const int64_t first = piece.first * unit;
  return {first, std::min(piece.size * unit, total - first)};
}

}  // namespace

BlockedProduct::BlockedProduct(int64_t m, int64_t n,
                               std::span<const Term> terms, bool is_packed)
    : m_(m), n_(n), terms_(terms), is_packed_(is_packed) {
  for (const Term& term : terms) {
    k_ += term.depth;
  }
  const auto& [a, b, depth] = terms[0];
  const bool is_sum = terms.size() > 1;
  packs_left_ = is_sum || (a.column_stride > kMaxLanes && m > kMaxFewRows &&
                           n > width_ && depth * a.column_stride > kSmall);
  const bool lies_well = n % kMaxLanes == 0 && (b.row_stride <= width_ ||
                                                depth * b.row_stride <= kSmall);
  packs_right_ = !is_packed && (is_sum || b.column_stride != 1 ||
                                (m > kMaxFewRows && !lies_well));
  method_ = choose_method();
  block_depth_ = std::min(k_, method_ == Method::kDots      ? kDotDepth
                              : method_ == Method::kStreams ? kStreamedRows
                              : method_ == Method::kThin    ? kPanelDepth
                                                            : kWideDepth);
  block_columns_ = method_ == Method::kStreams ? kStreamedResults / m
                   : method_ == Method::kWide
                       ? std::min(kWideBlock / block_depth_, kSmall)
                       : kThinColumns;
  block_columns_ = block_columns_ / kThinColumns * kThinColumns;
  if (method_ != Method::kDots && !is_packed &&
      (packs_right_ || n % kMaxLanes != 0)) {
    const int64_t columns =
        packs_right_ ? std::min(n, block_columns_) : kMaxLanes;
    right_scratch_ =
        divide_up(columns, width_) * packed_spacing(block_depth_, width_);
  }
  if (method_ != Method::kDots && packs_left_) {
    left_scratch_ = divide_up(std::min(m, kSlabRows), kStripRows) *
                    packed_spacing(block_depth_, kStripRows);
  }
}

BlockedProduct::Method BlockedProduct::choose_method() const {
  if (is_packed_) {
    return m_ <= kThinRows ? Method::kThin : Method::kWide;
  }
  const auto& [a, b, depth] = terms_[0];
  if (terms_.size() == 1 && std::min(m_, n_) <= kMaxFewRows &&
      depth >= kMinDotDepth && a.column_stride == 1 && b.row_stride == 1) {
    return Method::kDots;
  }
  if (m_ <= kMaxFewRows && !packs_right_ && n_ > kThinColumns &&
      depth * b.row_stride > kSmall) {
    return Method::kStreams;
  }
  // A shallow product is bound by its stores, which wide blocks keep in order.
  return m_ <= kThinRows && a.column_stride == 1 && !packs_left_ &&
                 k_ > kMaxLanes
             ? Method::kThin
             : Method::kWide;
}

void BlockedProduct::run(float* c, int64_t c_stride, bool accumulate) const {
  const ProductShare all{{0, m_}, {0, n_}, {0, k_}};
  if (scratch_size() <= kStackFloats) {
    alignas(kCacheLine) float scratch[kStackFloats];
    run(all, c, c_stride, accumulate, scratch);
  } else {
    const Buffer scratch = take_workspace(scratch_size() * sizeof(float));
    run(all, c, c_stride, accumulate, scratch.data<float>());
  }
}

void BlockedProduct::run(const ProductShare& share, float* c, int64_t c_stride,
                         bool accumulate, float* scratch) const {
  if (share.rows.size == 0 || share.columns.size == 0) {
    return;
  }
  c += share.rows.first * c_stride;
  if (method_ == Method::kDots) {
    return run_dots(share, c + share.columns.first, c_stride, accumulate);
  }
  const int64_t layers = divide_up(share.depth.size, block_depth_);
  const int64_t end = share.columns.end();
  for (int64_t column = share.columns.first; column < end;) {
    const Range columns{column, block_end(column, end) - column};
    for (int64_t layer = 0; layer < layers; ++layer) {
      const Piece piece(layer, layers, share.depth.size);
      const Range depth{share.depth.first + piece.first, piece.size};
      PanelProduct product{.rows = share.rows.size,
                           .columns = columns.size,
                           .depth = depth.size,
                           .c = c + column,
                           .c_stride = c_stride,
                           .accumulate = accumulate || layer > 0};
      provide_right(depth, columns, scratch, product);
      if (method_ == Method::kThin && columns.end() < end) {
        product.ahead = lookahead(depth, columns.end());
      }
      if (packs_left_) {
        multiply_packing_left(share.rows, depth, scratch + right_scratch_,
                              product);
      } else {
        product.a = terms_[0].a.from(share.rows.first, depth.first);
        multiply(product);
      }
    }
    column = columns.end();
  }
}

void BlockedProduct::run_dots(const ProductShare& share, float* c,
                              int64_t c_stride, bool accumulate) const {
  const Term& term = terms_[0];
  for (int64_t k = share.depth.first; k < share.depth.end();
       k += block_depth_) {
    const DotProducts::Rows rows{term.a.from(share.rows.first, k).data,
                                 share.rows.size, term.a.row_stride, c_stride};
    const DotProducts::Rows columns{term.b.from(k, share.columns.first).data,
                                    share.columns.size, term.b.column_stride,
                                    1};
    multiply(DotProducts{m_ <= n_ ? rows : columns, m_ <= n_ ? columns : rows,
                         std::min(block_depth_, share.depth.end() - k), c,
                         accumulate || k > share.depth.first});
  }
}

int64_t BlockedProduct::block_end(int64_t column, int64_t end) const {
  // A share may begin inside a packed panel, and its first block then ends
  // there.
  const int64_t inside = is_packed_ ? column % kThinColumns : 0;
  end = std::min(
      end, column + (inside > 0 ? kThinColumns - inside : block_columns_));
  // Only whole vectors can be read in place, so the rest is a block of its own.
  const int64_t whole = end - end % kMaxLanes;
  return !is_packed_ && !packs_right_ && whole > column ? whole : end;
}

template <class Visit>
void BlockedProduct::for_each_term(Range depth, Visit visit) const {
  int64_t start = 0;
  for (const Term& term : terms_) {
    const int64_t first = std::max(start, depth.first);
    const int64_t end = std::min(start + term.depth, depth.end());
    if (first < end) {
      visit(term.a.from(0, first - start), term.b.from(first - start, 0),
            first - depth.first, end - first);
    }
    start += term.depth;
  }
}

void BlockedProduct::provide_right(Range depth, Range columns, float* scratch,
                                   PanelProduct& product) const {
  const StridedMatrix& b = terms_[0].b;
  if (is_packed_) {
    const int64_t inside = columns.first % width_;
    product.panel =
        b.data + (columns.first - inside) * k_ + depth.first * width_ + inside;
    product.panel_spacing = k_ * width_;
  } else if (!packs_right_ && columns.size % kMaxLanes == 0) {
    product.panel = b.from(depth.first, columns.first).data;
    product.panel_stride = b.row_stride;
    product.panel_spacing = width_;
  } else {
    const int64_t stride = std::min(width_, padded_to(columns.size, kMaxLanes));
    product.panel = scratch;
    product.panel_stride = stride;
    product.panel_spacing = packed_spacing(depth.size, stride);
    for_each_term(
        depth, [&](auto, StridedMatrix part, int64_t offset, int64_t size) {
          pack_panels(part.from(0, columns.first), size, columns.size,
                      scratch + offset * stride, stride, product.panel_spacing);
        });
  }
}

// Returns what to prefetch of the next block, at `column`, during `depth`.
Lookahead BlockedProduct::lookahead(Range depth, int64_t column) const {
  static_assert(Lookahead::kStrips * kMaxLanes == kThinColumns);
  const StridedMatrix& b = terms_[0].b;
  if (k_ > kMaxLookaheadDepth || k_ * n_ <= 4 * kSmall) {
    return {};
  }
  if (is_packed_ || (b.row_stride == 1 && b.column_stride == k_)) {
    return {b.data + column * k_ + depth.first * kThinColumns, kMaxLanes,
            depth.size * kMaxLanes};
  }
  return b.column_stride == 1 ? Lookahead{b.from(depth.first, column).data,
                                          b.row_stride, kMaxLanes}
                              : Lookahead{};
}

void BlockedProduct::multiply_packing_left(Range rows, Range depth,
                                           float* scratch,
                                           PanelProduct product) const {
  const int64_t spacing = packed_spacing(depth.size, kStripRows);
  for (int64_t top = rows.first; top < rows.end(); top += kSlabRows) {
    const int64_t slab = std::min(kSlabRows, rows.end() - top);
    for_each_term(depth,
                  [&](StridedMatrix part, auto, int64_t offset, int64_t size) {
                    pack_strips(part.from(top, 0), slab, size,
                                scratch + offset * kStripRows, spacing);
                  });
    product.a = {scratch, 1, kStripRows};
    for (int64_t row = 0; row < slab; row += kStripRows) {
      product.rows = std::min(kStripRows, slab - row);
      multiply(product);
      product.a.data += spacing;
      product.c += product.rows * product.c_stride;
    }
  }
}

void pack_matrix(StridedMatrix b, int64_t depth, Range columns, float* packed) {
  const int64_t width = panel_width();
  pack_panels(b.from(0, columns.first), depth, columns.size,
              packed + columns.first * depth, width, depth * width);
}

ProductSplit::ProductSplit(int64_t m, int64_t n, int64_t k, int count,
                           DepthCut cut, Fetching fetching)
    : m_(m), n_(n), k_(k) {
  if (count == 1) {
    return;
  }
  if (k / count >= least_depth(m, n, cut)) {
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
    if (const int64_t cost = (rows + fetching.right_in_rows) * columns +
                             fetching.left_in_columns * rows;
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
          range_of(index, depth_parts_, k_, kMaxLanes)};
}

ProductShare ProductSplit::largest() const {
  const auto most = [](int64_t count, int64_t total, int64_t unit) {
    return Range{0, std::min(divide_up(total, count * unit) * unit, total)};
  };
  return {most(row_parts_, m_, 1), most(column_parts_, n_, kMaxLanes),
          most(depth_parts_, k_, kMaxLanes)};
}

}  // namespace tandem::internal::cpu
