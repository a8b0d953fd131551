#include "tensor/cpu/routines/attention_scores.h"

#include <algorithm>
#include <numeric>

#include "tensor/cpu/parallel.h"

namespace tandem::internal::cpu {
namespace {

// With this many items for each thread, an uneven share matters little.
constexpr int64_t kItemsPerThread = 4;

bool has_contiguous_rows(const OperandType& heads) {
  return heads.layout.strides[3] == 1;
}

}  // namespace

AttentionProblem::AttentionProblem(std::span<const OperandType> inputs,
                                   const AttentionAttributes& attributes)
    : attributes(attributes),
      dtype(inputs[0].dtype),
      query(inputs[0].layout),
      key(inputs[1].layout),
      value(inputs[2].layout),
      bias(attributes.has_bias != 0 ? inputs[3].layout : Layout()),
      batch(query.shape[0]),
      heads(query.shape[1]),
      queries(query.shape[2]),
      keys(key.shape[2]),
      features(query.shape[3]),
      value_features(value.shape[3]),
      blocks(divide_up(queries, kQueryBlock)),
      boost(static_cast<float>(attributes.boost())) {}

bool AttentionProblem::is_supported(std::span<const OperandType> inputs,
                                    const AttentionAttributes& attributes) {
  // Rounding the weights buys no time with less than a tile of keys.
  const bool takes_pairs =
      inputs[0].dtype == DType::kBFloat16 && attributes.fused == 0 &&
      inputs[1].layout.shape[2] >= kTileKeys &&
      std::ranges::all_of(inputs.first(3), has_contiguous_rows);
  return (inputs[0].dtype == DType::kFloat32 || takes_pairs) &&
         (attributes.has_bias == 0 || (inputs[3].dtype == DType::kFloat32 &&
                                       (inputs[3].layout.strides[2] <= 1 ||
                                        inputs[3].layout.shape[2] == 1)));
}

AttentionSplit AttentionProblem::split() const {
  const int64_t all_heads = batch * heads;
  // A vector's products cost about as much as touching one value.
  const int64_t threads = count_parts(
      all_heads * blocks, all_heads * divide_up(queries, kMaxLanes) * keys *
                              (features + value_features));
  const int64_t slices =
      std::min({threads / std::gcd(threads, all_heads),
                divide_up(kItemsPerThread * threads, all_heads), blocks});
  const int64_t items = all_heads * slices;
  return {slices, items, static_cast<int>(std::min(threads, items))};
}

HeadMatrix AttentionProblem::head_of(void* data, DType type,
                                     const Layout& layout, int64_t head) const {
  const Shape& strides = layout.strides;
  const int64_t first = head / heads * strides[0] + head % heads * strides[1];
  return {static_cast<std::byte*>(data) + first * size_of(type), type,
          strides[2], strides[3]};
}

HeadMatrix AttentionProblem::result_head(void* data, DType type, int64_t rows,
                                         int64_t columns, int64_t head) const {
  const int64_t first = (head / heads * rows * heads + head % heads) * columns;
  return {static_cast<std::byte*>(data) + first * size_of(type), type,
          heads * columns, 1};
}

Rows AttentionProblem::result_rows(void* data, int64_t head,
                                   int64_t first_query) const {
  const HeadMatrix rows =
      result_head(data, DType::kFloat32, queries, value_features, head)
          .from_row(first_query);
  return {reinterpret_cast<float*>(rows.data), rows.row_stride};
}

QuerySums::QuerySums(int64_t features, ScratchCutter& scratch)
    : features_(features),
      rows_{scratch.floats(kQueryBlock * whole_vectors(features)),
            whole_vectors(features)},
      columns_(scratch.floats(features * kQueryBlock)) {}

Rows QuerySums::transposed(int64_t queries) {
  pack_panel({columns_, 1, kQueryBlock}, queries, features_, rows_.data,
             rows_.stride);
  return rows_;
}

Scorer::Scorer(const AttentionProblem& problem, std::span<void* const> operands,
               ScratchCutter& scratch)
    : problem_(problem),
      operands_(operands),
      drops_(problem.attributes.dropout > 0),
      keys_(TileProducts::make(
          problem.dtype,
          {problem.keys, problem.features,
           static_cast<float>(problem.attributes.scale), problem.blocks > 1},
          scratch)),
      values_(TileProducts::make(
          problem.dtype,
          {problem.keys, problem.value_features, 1, problem.blocks > 1},
          scratch)),
      scores_(scratch.floats(kTileKeys * kQueryBlock)),
      kept_(scratch.floats(drops_ ? kTileKeys * kQueryBlock : 0)) {}

void Scorer::start_head(int64_t head) {
  if (head == head_) {
    return;
  }
  const AttentionProblem& p = problem_;
  head_ = head;
  keys_->set_keys(p.head_of(operands_[1], p.dtype, p.key, head));
  values_->set_keys(p.head_of(operands_[2], p.dtype, p.value, head));
}

void Scorer::start_block(int64_t block) {
  const AttentionProblem& p = problem_;
  first_query_ = block * kQueryBlock;
  queries_ = std::min(kQueryBlock, p.queries - first_query_);
  keys_->set_queries(
      p.head_of(operands_[0], p.dtype, p.query, head_).from_row(first_query_),
      queries_);
}

void Scorer::for_each_tile(absl::FunctionRef<void(const Tile&)> use) {
  const int64_t keys = problem_.keys;
  const int64_t end = whole_vectors(queries_);
  const bool causal = problem_.attributes.causal != 0;
  const int64_t seen_by_all = causal ? std::min(keys, first_query_) : keys;
  const int64_t seen = causal ? std::min(keys, first_query_ + queries_) : keys;
  for (int64_t key = 0; key < seen_by_all; key += kTileKeys) {
    const Tile tile{key, std::min(kTileKeys, seen_by_all - key), 0, end};
    score(tile);
    use(tile);
  }
  for (int64_t key = seen_by_all; key < seen; key += kDiagonalKeys) {
    const Tile tile{key, std::min(kDiagonalKeys, seen - key),
                    key - first_query_, end};
    score(tile);
    hide_later_keys(tile, scores());
    use(tile);
  }
}

void Scorer::score(const Tile& tile) {
  const AttentionProblem& p = problem_;
  keys_->compare(tile, scores_);
  const bool has_bias = p.attributes.has_bias != 0;
  if (has_bias) {
    const StridedMatrix bias =
        p.head_of(operands_[3], DType::kFloat32, p.bias, head_)
            .floats()
            .from(first_query_, tile.first_key);
    add_bias(tile,
             {bias.data, bias.column_stride, queries_, bias.row_stride != 1},
             scores());
  }
  if (drops_) {
    const auto number = [&](size_t index) {
      return *static_cast<const uint64_t*>(operands_[index + has_bias]);
    };
    const int64_t skipped =
        (head_ * p.queries + first_query_) * p.keys + tile.first_key;
    draw_kept(tile,
              {number(3), number(4) + skipped, p.keys,
               static_cast<float>(p.attributes.dropout)},
              kept_);
  }
}

}  // namespace tandem::internal::cpu
