#include "tensor/cpu/routines/attention_scores.h"

#include <algorithm>
#include <numeric>

#include "tensor/cpu/instructions.h"
#include "tensor/cpu/parallel.h"

namespace tandem::internal::cpu {
namespace {

// With this many items for each thread, an uneven share matters little.
constexpr int64_t kItemsPerThread = 4;

// On smaller tiles, packing as bfloat16 costs more than it saves.
constexpr int64_t kMinRoundedSide = 32;

bool has_lines(const Layout& heads) {
  return heads.strides[2] == 1 || heads.strides[3] == 1;
}

StridedMatrix gather(StridedMatrix from, int64_t rows, int64_t columns,
                     float* to) {
  const int64_t stride = whole_vectors(columns);
  if (from.column_stride == 1 && from.row_stride <= stride) {
    return from;
  }
  pack_panel(from, rows, columns, to, stride);
  return {to, stride, 1};
}

}  // namespace

AttentionProblem::AttentionProblem(std::span<const OperandType> inputs,
                                   const AttentionAttributes& attributes)
    : attributes(attributes),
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
      boost(static_cast<float>(attributes.boost())),
      rounds(attributes.was_bfloat16 != 0 && has_bfloat16_instructions() &&
             std::min({queries, keys, features, value_features}) >=
                 kMinRoundedSide &&
             has_lines(key) && has_lines(value)) {}

bool AttentionProblem::is_supported(std::span<const OperandType> inputs,
                                    const AttentionAttributes& attributes) {
  return inputs[0].dtype == DType::kFloat32 &&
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

StridedMatrix AttentionProblem::head_of(const void* data, const Layout& layout,
                                        int64_t head) const {
  const Shape& strides = layout.strides;
  return {static_cast<const float*>(data) + head / heads * strides[0] +
              head % heads * strides[1],
          strides[2], strides[3]};
}

Rows AttentionProblem::rows_of(void* data, int64_t rows, int64_t columns,
                               int64_t head, int64_t first_row) const {
  const int64_t row = head / heads * rows + first_row;
  return {static_cast<float*>(data) + (row * heads + head % heads) * columns,
          heads * columns};
}

QueryPanels::QueryPanels(int64_t features, ScratchCutter& scratch)
    : features_(features),
      stride_(whole_vectors(features)),
      rows_(scratch.floats(kQueryBlock * stride_)),
      columns_(scratch.floats(features * kQueryBlock)) {}

void QueryPanels::load(StridedMatrix from, int64_t queries) {
  pack_panel(from, queries, features_, rows_, stride_);
}

void QueryPanels::scale(const float* factors, int64_t queries) {
  scale_rows(rows(), factors, queries, stride_, rows());
}

void QueryPanels::transpose(int64_t queries) {
  pack_panel({rows_, 1, stride_}, features_, queries, columns(), kQueryBlock);
}

void QueryPanels::store_columns(const float* factors, int64_t queries,
                                Rows to) {
  load({columns(), 1, kQueryBlock}, queries);
  scale_rows(rows(), factors, queries, features_, to);
}

Scorer::Scorer(const AttentionProblem& problem, std::span<void* const> operands,
               ScratchCutter& scratch)
    : problem_(problem),
      operands_(operands),
      drops_(problem.attributes.dropout > 0),
      gathers_(problem.blocks > 1),
      multiplier_(problem.rounds,
                  std::max(problem.features, problem.value_features), scratch),
      query_(problem.features, scratch),
      scores_(scratch.floats(kTileKeys * kQueryBlock)),
      kept_(scratch.floats(drops_ ? kTileKeys * kQueryBlock : 0)),
      gathered_keys_(scratch.floats(
          gathers_ ? problem.keys * whole_vectors(problem.features) : 0)),
      gathered_values_(scratch.floats(
          gathers_ ? problem.keys * whole_vectors(problem.value_features)
                   : 0)) {
  std::ranges::fill(scales_, static_cast<float>(problem.attributes.scale));
}

void Scorer::start_head(int64_t head) {
  if (head == head_) {
    return;
  }
  const AttentionProblem& p = problem_;
  head_ = head;
  keys_ = p.head_of(operands_[1], p.key, head);
  values_ = p.head_of(operands_[2], p.value, head);
  if (gathers_) {
    keys_ = gather(keys_, p.keys, p.features, gathered_keys_);
    values_ = gather(values_, p.keys, p.value_features, gathered_values_);
  }
}

void Scorer::start_block(int64_t block) {
  const AttentionProblem& p = problem_;
  first_query_ = block * kQueryBlock;
  queries_ = std::min(kQueryBlock, p.queries - first_query_);
  query_.load(p.head_of(operands_[0], p.query, head_).from(first_query_, 0),
              queries_);
  if (!p.rounds) {
    query_.scale(scales_, queries_);
  }
  query_.transpose(queries_);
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
  multiplier_.multiply_columns(tile, keys(tile), tile.keys, p.features,
                               query_.columns(), scores(),
                               /*accumulate=*/false);
  if (p.rounds) {
    const Rows all{scores() + tile.begin, kQueryBlock};
    scale_rows(all, scales_, tile.keys, tile.end - tile.begin, all);
  }
  const bool has_bias = p.attributes.has_bias != 0;
  if (has_bias) {
    const StridedMatrix bias = p.head_of(operands_[3], p.bias, head_)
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
