// Cuts a loop nest into blocks small enough for the first-level cache. A block
// is a rectangle of the two innermost loops: part of one long row, or several
// short rows whole.
#pragma once

#include <cstdint>

#include "tensor/shape.h"

namespace tandem::internal::cpu {

inline constexpr int64_t kBlockSize = 512;

struct Block {
  int64_t size() const { return rows * columns; }

  int64_t rows = 0;
  int64_t columns = 0;
};

// How an operand lies under the blocks. Distances count elements.
struct Placement {
  // Where the block at `position` starts.
  int64_t offset(const Shape& position) const {
    int64_t offset = 0;
    for (size_t d = 0; d < position.size(); ++d) {
      offset += position.begin()[d] * steps.begin()[d];
    }
    return offset;
  }

  // Copy a block between the operand and contiguous memory.
  void gather(const void* from, Block block, void* to) const;
  void scatter(const void* from, Block block, void* to) const;

  // Writes the block's offsets themselves.
  void enumerate(int64_t offset, Block block, int64_t* to) const;

  Shape steps;  // From one block to the next, along each loop.
  int64_t row_stride;
  int64_t column_stride;
  int64_t element_size;
  bool contiguous;  // Each block can be used where it lies.
};

// The blocks whose position along `loop` is in [begin, end).
struct Slab {
  size_t loop;
  int64_t begin, end;
};

class Blocking {
 public:
  explicit Blocking(const Shape& loops);

  Placement place(const Shape& strides, int64_t element_size) const;

  int64_t count() const { return count_; }
  const Shape& counts() const { return counts_; }
  Block largest() const { return largest_; }

  // A slab's blocks are numbered in row-major order of their positions.
  Shape position(const Slab& slab, int64_t number) const;
  void advance(const Slab& slab, Shape& position) const;
  Block block(const Shape& position) const;

 private:
  Shape loops_;   // At least two.
  Shape counts_;  // Blocks along each.
  int64_t count_;
  Block largest_;
};

}  // namespace tandem::internal::cpu
