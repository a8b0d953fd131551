// What attention and its gradient share: the split of the work, and the scores
// of a block of queries, made tile by tile as in FlashAttention (Dao et al.,
// 2022). Neither ever holds more than one tile of scores on a thread.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "absl/functional/function_ref.h"
#include "tensor/cpu/matmul/panel.h"
#include "tensor/cpu/process/host_memory.h"
#include "tensor/cpu/routines/attention_products.h"
#include "tensor/cpu/routines/attention_tiles.h"
#include "tensor/ir/op_spec.h"

namespace tandem::internal::cpu {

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
  HeadMatrix head_of(void* data, DType type, const Layout& layout,
                     int64_t head) const;

  // One head of a dense [B, rows, H, columns].
  HeadMatrix result_head(void* data, DType type, int64_t rows, int64_t columns,
                         int64_t head) const;

  // One head of the result, which is float32, from a query on.
  Rows result_rows(void* data, int64_t head, int64_t first_query) const;

  AttentionAttributes attributes;
  DType dtype;  // Of the query, key and value, and of their gradients.
  Layout query, key, value, bias;
  int64_t batch, heads, queries, keys, features, value_features, blocks;
  float boost;  // Dropout's scale for the weights that it keeps.
};

// Sums with a column for each query of a block, as `sum_keys` adds them up.
class QuerySums {
 public:
  QuerySums(int64_t features, ScratchCutter& scratch);

  float* columns() const { return columns_; }
  // Returns a copy with a row for each query.
  Rows transposed(int64_t queries);

 private:
  int64_t features_;
  Rows rows_;
  float* columns_;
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
  TileProducts& keys() const { return *keys_; }  // With the block's queries.
  TileProducts& values() const { return *values_; }
  float* scores() const { return scores_; }
  const float* kept() const { return drops_ ? kept_ : nullptr; }

 private:
  void score(const Tile& tile);

  const AttentionProblem& problem_;
  std::span<void* const> operands_;
  bool drops_;
  std::unique_ptr<TileProducts> keys_, values_;
  float *scores_, *kept_;

  int64_t head_ = -1, first_query_ = 0, queries_ = 0;
};

}  // namespace tandem::internal::cpu
