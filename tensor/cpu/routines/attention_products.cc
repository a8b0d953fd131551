#include "tensor/cpu/routines/attention_products.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "tensor/ir/layout.h"

namespace tandem::internal::cpu {
namespace {

constexpr int64_t kWord = sizeof(float);

// The offsets of a tile's or a block's rows, in bytes.
using RowOffsets = std::array<int64_t, kQueryBlock>;

constexpr RowOffsets spaced(int64_t bytes) {
  RowOffsets offsets{};
  for (int64_t row = 0; row < kQueryBlock; ++row) {
    offsets[row] = row * bytes;
  }
  return offsets;
}

// `multiply`, for a panel of any number of whole vectors.
void multiply_wide(PanelProduct product) {
  const int64_t width = panel_width();
  for (int64_t left = product.columns; left > 0; left -= width) {
    product.columns = std::min(left, width);
    multiply(product);
    product.panel += product.columns;
    product.c += product.columns;
  }
}

class FloatProducts final : public TileProducts {
 public:
  FloatProducts(const Sizes& sizes, ScratchCutter& scratch)
      : sizes_(sizes),
        stride_(whole_vectors(sizes.features)),
        packed_keys_(
            scratch.floats(sizes.reuses_keys ? sizes.keys * stride_ : 0)),
        rows_(scratch.floats(kQueryBlock * stride_)),
        columns_(scratch.floats(sizes.features * kQueryBlock)) {}

  // In place, the rows may be so far apart that few fit in cache.
  void set_keys(const HeadMatrix& keys) override {
    keys_ = keys.floats();
    if (sizes_.reuses_keys &&
        (keys.column_stride != 1 || keys.row_stride > stride_)) {
      pack_panel(keys_, sizes_.keys, sizes_.features, packed_keys_, stride_);
      keys_ = {packed_keys_, stride_, 1};
    }
  }

  void set_queries(const HeadMatrix& queries, int64_t count) override {
    count_ = count;
    pack_panel(queries.floats(), count, sizes_.features, rows_, stride_);
    pack_panel({rows_, 1, stride_}, sizes_.features, count, columns_,
               kQueryBlock);
    scale_tile({0, sizes_.features, 0, whole_vectors(count)}, sizes_.scale,
               columns_);
  }

  void compare(const Tile& tile, float* weights) override {
    multiply_columns(tile, keys_.from(tile.first_key, 0), tile.keys,
                     sizes_.features, columns_, weights, /*accumulate=*/false);
  }

  void sum_keys(const Tile& tile, const float* weights, float* sums) override {
    multiply_columns(tile, keys_.from(tile.first_key, 0).transposed(),
                     sizes_.features, tile.keys, weights, sums,
                     /*accumulate=*/tile.first_key > 0);
  }

  void sum_queries(const Tile& tile, const float* weights,
                   float* sums) override {
    multiply_wide({.rows = tile.keys,
                   .columns = stride_,
                   .depth = count_ - tile.begin,
                   .a = {weights + tile.begin, kQueryBlock, 1},
                   .panel = rows_ + tile.begin * stride_,
                   .c = sums + tile.first_key * stride_,
                   .c_stride = stride_,
                   .accumulate = true,
                   .panel_stride = stride_});
  }

 private:
  static void multiply_columns(const Tile& tile, StridedMatrix a, int64_t rows,
                               int64_t depth, const float* panel, float* c,
                               bool accumulate) {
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

  Sizes sizes_;
  int64_t stride_;
  float *packed_keys_, *rows_, *columns_;
  StridedMatrix keys_{};
  int64_t count_ = 0;
};

// Each product needs its operands in pairs along its own depth (words.h), so
// each is packed when a product first asks for it. Tiles are rounded.
class PairProducts final : public TileProducts {
 public:
  PairProducts(const Sizes& sizes, ScratchCutter& scratch)
      : sizes_(sizes),
        stride_(whole_vectors(sizes.features)),
        key_pairs_(scratch.bytes(
            words_.steps(sizes.reuses_keys ? sizes.keys : kTileKeys) * stride_ *
            kWord)),
        rows_(cut_panels(kQueryBlock, sizes.features, scratch)),
        columns_(cut_panels(sizes.features, kQueryBlock, scratch)),
        rounded_(cut_panels(kTileKeys, kQueryBlock, scratch)) {}

  void set_keys(const HeadMatrix& keys) override {
    keys_ = keys;
    key_offsets_ = spaced(keys.row_bytes());
    paired_keys_ = 0;
  }

  void set_queries(const HeadMatrix& queries, int64_t count) override {
    query_offsets_ = spaced(queries.row_bytes());
    queries_ = {queries.data, queries.dtype,
                std::span(query_offsets_).first(count), sizes_.features};
    first_column_ = -1;
    has_rows_ = false;
  }

  void compare(const Tile& tile, float* weights) override {
    if (std::exchange(first_column_, tile.begin) != tile.begin) {
      MatrixLines used = queries_;
      used.offsets = used.offsets.subspan(tile.begin);
      pack_by_columns(words_, used, columns_);
    }
    const PanelRun all{0, 0, sizes_.features};
    multiply(words_, {.rows = tile.keys,
                      .columns = tile.end - tile.begin,
                      .left = keys_.from_row(tile.first_key).data,
                      .left_rows = key_offsets_.data(),
                      .left_step = kWord,
                      .runs = {&all, 1},
                      .right = columns_,
                      .sums = bytes_of(weights + tile.begin),
                      .sums_stride = kQueryBlock * kWord});
    scale_tile(tile, sizes_.scale, weights);
  }

  void sum_keys(const Tile& tile, const float* weights, float* sums) override {
    static constexpr RowOffsets kFeatures = spaced(kWord);
    static constexpr RowOffsets kTileRows = spaced(kQueryBlock * kWord);
    const std::byte* const keys = pair_keys(tile);
    pack_by_depth(
        words_,
        {bytes_of(weights + tile.begin), DType::kFloat32,
         std::span(kTileRows).first(tile.keys), tile.end - tile.begin},
        rounded_);
    const PanelRun all{0, 0, tile.keys};
    for (int64_t first = 0; first < sizes_.features; first += kQueryBlock) {
      multiply(words_,
               {.rows = std::min(kQueryBlock, sizes_.features - first),
                .columns = tile.end - tile.begin,
                .left = keys + first * kWord,
                .left_rows = kFeatures.data(),
                .left_step = stride_ * kWord,
                .runs = {&all, 1},
                .right = rounded_,
                .sums = bytes_of(sums + first * kQueryBlock + tile.begin),
                .sums_stride = kQueryBlock * kWord,
                .continues = tile.first_key > 0});
    }
  }

  void sum_queries(const Tile& tile, const float* weights,
                   float* sums) override {
    static constexpr RowOffsets kRoundedRows = spaced(kQueryBlock * kWord / 2);
    if (!std::exchange(has_rows_, true)) {
      pack_by_depth(words_, queries_, rows_);
    }
    write_totals(words_,
                 {bytes_of(weights + tile.begin), tile.keys,
                  tile.end - tile.begin, kQueryBlock * kWord},
                 {rounded_.data, DType::kBFloat16, kRoundedRows.data()});
    const PanelRun used{0, words_.steps(tile.begin),
                        std::ssize(queries_.offsets) - tile.begin};
    multiply(words_, {.rows = tile.keys,
                      .columns = sizes_.features,
                      .left = rounded_.data,
                      .left_rows = kRoundedRows.data(),
                      .left_step = kWord,
                      .runs = {&used, 1},
                      .right = rows_,
                      .sums = bytes_of(sums + tile.first_key * stride_),
                      .sums_stride = stride_ * kWord,
                      .continues = true});
  }

 private:
  static std::byte* bytes_of(float* data) {
    return reinterpret_cast<std::byte*>(data);
  }
  static const std::byte* bytes_of(const float* data) {
    return reinterpret_cast<const std::byte*>(data);
  }

  Panels cut_panels(int64_t depth, int64_t columns,
                    ScratchCutter& scratch) const {
    const int64_t spacing = words_.steps(depth) * words_.width * kWord;
    return {scratch.bytes(divide_up(columns, words_.width) * spacing),
            words_.width, spacing};
  }

  // Returns the tile's keys as [pairs of keys, stride_] words.
  const std::byte* pair_keys(const Tile& tile) {
    const int64_t first = sizes_.reuses_keys ? tile.first_key : 0;
    std::byte* const pairs = key_pairs_ + words_.steps(first) * stride_ * kWord;
    if (tile.first_key + tile.keys > paired_keys_) {
      pack_by_depth(words_,
                    {keys_.from_row(tile.first_key).data, keys_.dtype,
                     std::span(key_offsets_).first(tile.keys), sizes_.features},
                    {pairs, stride_, 0});
      paired_keys_ = sizes_.reuses_keys ? tile.first_key + tile.keys : 0;
    }
    return pairs;
  }

  Words words_{DType::kBFloat16};
  Sizes sizes_;
  int64_t stride_;
  std::byte* key_pairs_;
  Panels rows_, columns_, rounded_;  // Q, its transpose, and W.

  HeadMatrix keys_{};
  MatrixLines queries_{};
  RowOffsets key_offsets_, query_offsets_;
  int64_t paired_keys_ = 0;
  int64_t first_column_ = -1;  // The query that `columns_` starts with.
  bool has_rows_ = false;
};

}  // namespace

void store_rows(SumCopies sums, const HeadMatrix& to) {
  const Words words(to.dtype);
  const RowOffsets offsets = spaced(to.row_bytes());
  const int64_t rows = sums.rows;
  for (int64_t row = 0; row < rows; row += kQueryBlock) {
    sums.rows = std::min(kQueryBlock, rows - row);
    write_totals(words, sums,
                 {to.from_row(row).data, to.dtype, offsets.data()});
    sums.data += sums.rows * sums.stride;
  }
}

std::unique_ptr<TileProducts> TileProducts::make(DType dtype,
                                                 const Sizes& sizes,
                                                 ScratchCutter& scratch) {
  if (dtype == DType::kBFloat16) {
    return std::make_unique<PairProducts>(sizes, scratch);
  }
  return std::make_unique<FloatProducts>(sizes, scratch);
}

}  // namespace tandem::internal::cpu
