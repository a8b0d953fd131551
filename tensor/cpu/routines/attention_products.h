// The matrix products of attention's tiles, on one thread, in float32 or on the
// bfloat16 instructions. Sums, and so tiles, are float32 either way.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "tensor/cpu/matmul/panel.h"
#include "tensor/cpu/matmul/words.h"
#include "tensor/cpu/process/scratch.h"
#include "tensor/cpu/routines/attention_tiles.h"
#include "tensor/dtype.h"

namespace tandem::internal::cpu {

// One head's [rows, features] of an operand. A bfloat16 one has contiguous
// rows.
struct HeadMatrix {
  HeadMatrix from_row(int64_t row) const {
    return {data + row * row_bytes(), dtype, row_stride, column_stride};
  }
  int64_t row_bytes() const { return row_stride * size_of(dtype); }
  StridedMatrix floats() const {
    return {reinterpret_cast<const float*>(data), row_stride, column_stride};
  }

  std::byte* data;
  DType dtype;
  int64_t row_stride, column_stride;
};

// Writes the totals of `sums` to rows that are contiguous.
void store_rows(SumCopies sums, const HeadMatrix& to);

// The products of a matrix K, with a row for each key, a matrix Q, with a row
// for each query of a block, and a tile W. Attention has two such pairs: the
// keys with the queries, and the values with the result's gradient.
class TileProducts {
 public:
  struct Sizes {
    int64_t keys, features;
    float scale;
    // Whether several blocks read K, so that it pays to keep a packed copy.
    bool reuses_keys;
  };
  static std::unique_ptr<TileProducts> make(DType dtype, const Sizes& sizes,
                                            ScratchCutter& scratch);

  virtual ~TileProducts() = default;

  virtual void set_keys(const HeadMatrix& keys) = 0;
  // `queries` must last until the next call, and may be float32 in any case.
  virtual void set_queries(const HeadMatrix& queries, int64_t count) = 0;

  // W = K Q^T scale.
  virtual void compare(const Tile& tile, float* weights) = 0;
  // sums += K^T W, or = for the first key's tile. It is [features,
  // kQueryBlock].
  virtual void sum_keys(const Tile& tile, const float* weights,
                        float* sums) = 0;
  // sums += W Q. It is [keys, features], in rows of whole vectors.
  virtual void sum_queries(const Tile& tile, const float* weights,
                           float* sums) = 0;
};

}  // namespace tandem::internal::cpu
