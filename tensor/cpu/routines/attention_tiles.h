// The vectorized steps of attention, between its matrix products.
//
// A *tile* holds the scores of some keys with a block of queries. Each key is a
// row and each query a column, so a softmax runs down the lanes of vectors, and
// never across them. Arrays with a value for each query line up with the
// columns.
#pragma once

#include <cstdint>

#include "tensor/cpu/matmul/panel.h"

namespace tandem::internal::cpu {

// The queries in a block, and so the distance between the rows of a tile.
inline constexpr int64_t kQueryBlock = 64;

// The number of keys in a tile. Tiles on the diagonal of causal attention are
// smaller, so that less of each is masked out.
inline constexpr int64_t kTileKeys = 64;
inline constexpr int64_t kDiagonalKeys = 32;
static_assert(kDiagonalKeys % kMaxLanes == 0 && kDiagonalKeys <= kTileKeys &&
              kTileKeys <= kQueryBlock);

// Rounds up to a whole number of vectors.
int64_t whole_vectors(int64_t floats);

struct Tile {
  int64_t first_key, keys;
  int64_t begin, end;  // The columns in use. Both are whole vectors.
};

void scale_tile(const Tile& tile, float factor, float* scores);

// `data` points at the tile's first key and the block's first query. The bias
// has `queries` columns, which are contiguous or broadcast.
struct TileBias {
  const float* data;
  int64_t key_stride;
  int64_t queries;
  bool same_for_all_queries;
};
void add_bias(const Tile& tile, const TileBias& bias, float* scores);

// Applies the causal mask. Column `begin` must be the first key's own position.
void hide_later_keys(const Tile& tile, float* scores);

// The random state from which `draw_kept` writes a dropout mask: 1 keeps.
struct TileDraws {
  uint64_t key;
  uint64_t counter;  // Of the tile's first key and the block's first query.
  int64_t query_stride;
  float probability;
};
void draw_kept(const Tile& tile, const TileDraws& draws, float* kept);
void keep_only(const Tile& tile, const float* kept, float* values);

// The online softmax (Milakov and Gimelshein, 2018). For each query, `peaks` is
// the largest score so far, and `totals` the sum of exp(score - peak).
// `extend_softmax` updates both with a tile, replaces its scores by those
// exponentials, and rescales the `rows` rows of `sums` to the new peaks.
struct RunningSoftmax {
  float* peaks;
  float* totals;
  float* sums;
  int64_t rows;
};
void extend_softmax(const Tile& tile, const RunningSoftmax& running,
                    float* scores);

// Replaces `scores` by exp(score - peak) * share, and `slopes` by that times
// (slope - offset) * scale.
struct FinishedSoftmax {
  const float *peaks, *shares, *offsets;
  float scale;
};
void differentiate_softmax(const Tile& tile, const FinishedSoftmax& softmax,
                           float* scores, float* slopes);

struct Rows {
  float* data;
  int64_t stride;
};

// Row i of `to` becomes factors[i] times row i of `from`. They may be the same.
void scale_rows(Rows from, const float* factors, int64_t rows, int64_t columns,
                Rows to);

// dots[i] is the dot product of the rows i of both.
void dot_rows(Rows a, Rows b, int64_t rows, int64_t columns, float* dots);

}  // namespace tandem::internal::cpu
