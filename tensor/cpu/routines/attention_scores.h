// What attention and its gradient share: the split of the work, and the scores
// of a block of queries, made tile by tile as in FlashAttention (Dao et al.,
// 2022). Neither ever holds more than one tile of scores on a thread.
#pragma once

#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "tensor/cpu/matmul/panel.h"
#include "tensor/cpu/process/host_memory.h"
#include "tensor/cpu/routines/attention_products.h"
#include "tensor/cpu/routines/attention_tiles.h"
#include "tensor/ir/op_spec.h"

namespace tandem::internal::cpu {

// The number of keys in a tile. Tiles on the diagonal of causal attention are
// smaller, so that less of each is masked out.
inline constexpr int64_t kTileKeys = 64;
inline constexpr int64_t kDiagonalKeys = 32;
static_assert(kDiagonalKeys % kMaxLanes == 0 && kDiagonalKeys <= kTileKeys &&
              kTileKeys <= kQueryBlock);

// Heads are numbered across the whole batch. If there are too few to keep the
// threads equally busy, each is cut into *slices*, which take its blocks of
// queries round-robin.
struct AttentionSplit {
  int64_t slices;
  int64_t items;  // Slices of all heads.
  int parts;
};

struct AttentionProblem {
  // `inputs` are kAttention's.
  AttentionProblem(std::span<const OperandType> inputs,
                   const AttentionAttributes& attributes);

  static bool is_supported(std::span<const OperandType> inputs,
                           const AttentionAttributes& attributes);

  AttentionSplit split() const;

  // One head of an operand that is [B, H, rows, columns].
  StridedMatrix head_of(const void* data, const Layout& layout,
                        int64_t head) const;

  // One head of a dense [B, rows, H, columns], from `first_row` on.
  Rows rows_of(void* data, int64_t rows, int64_t columns, int64_t head,
               int64_t first_row) const;

  AttentionAttributes attributes;
  Layout query, key, value, bias;
  int64_t batch, heads, queries, keys, features, value_features, blocks;
  float boost;  // Dropout's scale for the weights that it keeps.
  bool rounds;  // Whether the products are in bfloat16.
};

// A [queries, features] block and its transpose. Either can be a matmul panel.
class QueryPanels {
 public:
  QueryPanels(int64_t features, ScratchCutter& scratch);

  // Sets the rows to `from`.
  void load(StridedMatrix from, int64_t queries);
  // Multiplies each row by its factor.
  void scale(const float* factors, int64_t queries);
  // Sets the columns to the rows.
  void transpose(int64_t queries);
  // Writes each column, times its factor, to a row of `to`.
  void store_columns(const float* factors, int64_t queries, Rows to);

  Rows rows() const { return {rows_, stride_}; }
  float* columns() const { return columns_; }  // kQueryBlock apart.

 private:
  int64_t features_, stride_;
  float *rows_, *columns_;
};

// Computes attention scores tile by tile, on one thread.
class Scorer {
 public:
  // `operands` begin with kAttention's inputs.
  Scorer(const AttentionProblem& problem, std::span<void* const> operands,
         ScratchCutter& scratch);

  void start_head(int64_t head);
  void start_block(int64_t block);

  // Calls the function for each tile, after filling scores() and, with dropout,
  // kept(). The first tile spans all the block's queries.
  void for_each_tile(absl::FunctionRef<void(const Tile&)> use);

  int64_t first_query() const { return first_query_; }
  int64_t queries() const { return queries_; }
  // Times the scale, unless that would be rounded.
  Rows query_rows() const { return query_.rows(); }
  const TileMultiplier& multiplier() const { return multiplier_; }
  const float* scales() const { return scales_; }  // One for each query.
  StridedMatrix keys(const Tile& tile) const {
    return keys_.from(tile.first_key, 0);
  }
  StridedMatrix values(const Tile& tile) const {
    return values_.from(tile.first_key, 0);
  }
  float* scores() const { return scores_; }
  const float* kept() const { return drops_ ? kept_ : nullptr; }

 private:
  void score(const Tile& tile);

  const AttentionProblem& problem_;
  std::span<void* const> operands_;
  bool drops_;
  // Whether to pack keys and values, which pays if several blocks read them. In
  // place, their rows may be so far apart that few fit in cache.
  bool gathers_;
  TileMultiplier multiplier_;
  QueryPanels query_;
  float *scores_, *kept_, *gathered_keys_, *gathered_values_;
  float scales_[kQueryBlock];

  int64_t head_ = -1, first_query_ = 0, queries_ = 0;
  StridedMatrix keys_{}, values_{};
};

}  // namespace tandem::internal::cpu
