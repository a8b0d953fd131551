// The matrix products of attention's tiles, on one thread.
#pragma once

#include <cstdint>

#include "tensor/cpu/matmul/panel.h"
#include "tensor/cpu/process/scratch.h"
#include "tensor/cpu/routines/attention_tiles.h"

namespace tandem::internal::cpu {

// Operands and results are float32. If it `rounds`, it packs both operands as
// bfloat16 and multiplies those, which is about 1.6 times as fast.
class TileMultiplier {
 public:
  // No side of a product is longer than `features` and a tile's sides, and
  // only one may be longer than those.
  TileMultiplier(bool rounds, int64_t features, ScratchCutter& scratch);

  // The same as `multiply`, for a panel of any number of whole vectors.
  void multiply_wide(PanelProduct product) const;

  // c = a @ panel, or += that, for a tile's columns. The rows of `panel` and of
  // `c` are kQueryBlock apart.
  void multiply_columns(const Tile& tile, StridedMatrix a, int64_t rows,
                        int64_t depth, const float* panel, float* c,
                        bool accumulate) const;

 private:
  void multiply_rounded(const PanelProduct& product) const;

  int64_t side_;
  bool rounds_;
  std::byte* scratch_;
};

}  // namespace tandem::internal::cpu
