// One thread's share of a gathered product, in blocks that suit the caches.
#pragma once

#include <cstddef>
#include <cstdint>

#include "tensor/cpu/matmul/gathered.h"
#include "tensor/cpu/matmul/words.h"

namespace tandem::internal::cpu {

int64_t count_rows(const GatheredProduct& product);

// The bytes from one row of sums to the next, and from one panel to the next.
int64_t sums_stride(const Words& words, int64_t columns);
int64_t panel_bytes(const Words& words, int64_t width, int64_t depth);

// Packs a block of an operand. `offsets` has room for each line of the block,
// and if the factor has `parts` then for a copy of the block as well.
void pack_factor(const Words& words, const Factor& factor, DType dtype,
                 const std::byte* data, Range depth, Range columns,
                 int64_t* offsets, Panels to);

// The loops are, from the outside in: *slices* of the rows, blocks of the
// columns, *layers* of the depth, the classes, and *slabs* of their rows. A
// layer of a block is packed, and stays in the second-level cache.
class GatheredWorker {
 public:
  struct Operands {
    const std::byte *left, *right;
    std::byte* result;
  };

  // The parts of a worker's scratch memory, in bytes.
  struct Needs {
    // Makes room for a share that is no larger than this one.
    void cover(const Words& words, const GatheredProduct& product,
               const ProductShare& largest);
    int64_t bytes() const { return right + left + sums + lines + ahead + runs; }

    int64_t right = 0, left = 0, sums = 0, lines = 0, ahead = 0, runs = 0;
  };

  GatheredWorker(const Words& words, const ProductTypes& types,
                 const GatheredProduct& product, Operands operands,
                 const Needs& needs, std::byte* scratch);

  // If there is a `copy`, the sums go there in place of the result.
  void run(const ProductShare& share, const ProductShare& largest,
           std::byte* copy);

 private:
  using Block = ProductShare;

  WordProduct product_of(const Block& block) const;
  ResultRows result_of(const Block& block) const;
  void pack_right(const Block& block, Panels to) const;
  void run_block(const Block& block, const Block* next, WordProduct product);
  void provide_left(const Factor& left, Range depth, Range slab, int64_t* rows,
                    WordProduct& product) const;
  Range rows_in(const RowClass& rows, Range slice) const;
  std::span<const PanelRun> runs_in(const RowClass& rows, Range depth) const;
  void look_ahead(const Factor& factor, DType dtype, const std::byte* data,
                  Range depth, Range columns);

  const Words& words_;
  const ProductTypes& types_;
  const GatheredProduct& product_;
  const Operands operands_;
  const int64_t rows_ = count_rows(product_);

  std::byte *right_, *left_, *sums_;
  int64_t* lines_;
  std::span<const std::byte*> room_ahead_;
  PanelRun* runs_;
  LinesAhead ahead_;
};

}  // namespace tandem::internal::cpu
