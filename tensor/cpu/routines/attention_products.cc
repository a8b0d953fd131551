#include "tensor/cpu/routines/attention_products.h"

#include <algorithm>

#include "tensor/cpu/matmul/words.h"
#include "tensor/ir/layout.h"

namespace tandem::internal::cpu {
namespace {

// Of an operand with kQueryBlock by `side` values, as bfloat16.
int64_t packed_bytes(int64_t side) { return side * kQueryBlock * 2; }

}  // namespace

TileMultiplier::TileMultiplier(bool rounds, int64_t features,
                               ScratchCutter& scratch)
    : side_(padded_to(features, kQueryBlock)),
      rounds_(rounds),
      scratch_(scratch.bytes(rounds ? 2 * packed_bytes(side_) +
                                          side_ * int64_t{sizeof(int64_t)}
                                    : 0)) {}

void TileMultiplier::multiply_wide(PanelProduct product) const {
  if (rounds_) {
    return multiply_rounded(product);
  }
  const int64_t width = panel_width();
  for (int64_t left = product.columns; left > 0; left -= width) {
    product.columns = std::min(left, width);
    multiply(product);
    product.panel += product.columns;
    product.c += product.columns;
  }
}

void TileMultiplier::multiply_columns(const Tile& tile, StridedMatrix a,
                                      int64_t rows, int64_t depth,
                                      const float* panel, float* c,
                                      bool accumulate) const {
  multiply_wide({.rows = rows,
                 .columns = tile.end - tile.begin,
                 .depth = depth,
                 .a = a,
                 .panel = panel + tile.begin,
                 .c = c + tile.begin,
                 .c_stride = kQueryBlock,
                 .accumulate = accumulate,
                 .panel_stride = kQueryBlock});
}

// The left operand becomes one panel, with a column for each of its rows.
void TileMultiplier::multiply_rounded(const PanelProduct& p) const {
  constexpr int64_t kFloat = sizeof(float);
  const Words words(DType::kBFloat16);
  std::byte* const left = scratch_;
  std::byte* const right = left + packed_bytes(side_);
  auto* const offsets = reinterpret_cast<int64_t*>(right + packed_bytes(side_));
  const auto lines = [&](const float* data, int64_t count, int64_t stride,
                         int64_t length) {
    for (int64_t i = 0; i < count; ++i) {
      offsets[i] = i * stride * kFloat;
    }
    return MatrixLines{reinterpret_cast<const std::byte*>(data),
                       DType::kFloat32, std::span(offsets, count), length};
  };
  const Panels rows{left, padded_to(p.rows, words.lanes), 0};
  if (p.a.column_stride == 1) {
    pack_by_columns(words, lines(p.a.data, p.rows, p.a.row_stride, p.depth),
                    rows);
  } else {
    pack_by_depth(words, lines(p.a.data, p.depth, p.a.column_stride, p.rows),
                  rows);
  }
  const Panels panels{right, words.width,
                      words.steps(p.depth) * words.width * kFloat};
  pack_by_depth(words, lines(p.panel, p.depth, p.panel_stride, p.columns),
                panels);
  const PanelRun whole{0, 0, p.depth};
  multiply(words, {.rows = p.rows,
                   .columns = p.columns,
                   .left = left,
                   .left_rows = lines(nullptr, p.rows, 1, 0).offsets.data(),
                   .left_step = rows.width * kFloat,
                   .runs = {&whole, 1},
                   .right = panels,
                   .sums = reinterpret_cast<std::byte*>(p.c),
                   .sums_stride = p.c_stride * kFloat,
                   .continues = p.accumulate});
}

}  // namespace tandem::internal::cpu
