// Cuts a loop nest into blocks small enough for the first-level cache. A block
// is a rectangle of the two innermost loops: part of one long row, or several
// short rows whole.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tensor/shape.h"

namespace tandem::internal::cpu {

inline constexpr int64_t kBlockSize = 512;

struct Block {
  int64_t size() const { return rows * columns; }

  int64_t rows = 0;
  int64_t columns = 0;
};

// Maps blocks to an operand's memory. Strides and offsets count elements.
struct Placement {
  // Returns the offset of the block at `position`.
  int64_t offset(const Shape& position) const {
    int64_t offset = 0;
    for (size_t d = 0; d < position.size(); ++d) {
      offset += position.begin()[d] * steps.begin()[d];
    }
    return offset;
  }

  // Copy a block between the operand and scratch memory, which has room for
  // `kFillOverrun` bytes more.
  void gather(const void* from, Block block, void* to) const;
  void scatter(const void* from, Block block, void* to) const;

  // Writes the offset of each element of the block, for index inputs.
  void enumerate(int64_t offset, Block block, int64_t* to) const;

  Shape steps;  // From one block to the next, along each loop.
  int64_t row_stride;
  int64_t column_stride;
  int64_t element_size;
  bool contiguous;  // Each block can be used in place.
  bool uniform;     // Each block repeats one element.
};

// The blocks whose position along `loop` is in [begin, end).
struct Slab {
  size_t loop;
  int64_t begin, end;
};

// The blocks numbered [begin, end) in a slab.
struct BlockRange {
  Slab slab;
  int64_t begin, end;
};

class Blocking {
 public:
  // With `single_rows`, no block has more than one.
  explicit Blocking(const Shape& loops, bool single_rows = false);

  // Returns this blocking with the outermost loop cut down to `length`.
  Blocking shortened(int64_t length) const;

  Placement place(const Shape& strides, int64_t element_size) const;

  int64_t count() const { return count_; }
  const Shape& counts() const { return counts_; }
  Block largest() const { return largest_; }

  BlockRange all() const { return {{0, 0, counts_[0]}, 0, count_}; }

  // A slab's blocks are numbered in row-major order of their positions.
  Shape position(const Slab& slab, int64_t number) const;

  void advance(const Slab& slab, Shape& position) const {
    for (size_t d = counts_.size(); d-- > 0;) {
      const bool cut = d == slab.loop;
      if (++position.begin()[d] < (cut ? slab.end : counts_.begin()[d])) {
        return;
      }
      position.begin()[d] = cut ? slab.begin : 0;
    }
  }

  Block block(const Shape& position) const {
    const int64_t* loops = loops_.end() - 2;
    const int64_t* at = position.end() - 2;
    return {std::min(largest_.rows, loops[0] - at[0] * largest_.rows),
            std::min(largest_.columns, loops[1] - at[1] * largest_.columns)};
  }

 private:
  void count_blocks();

  Shape loops_;       // Loop lengths, padded to at least two loops.
  Shape counts_;      // The number of blocks along each loop.
  size_t outermost_;  // The index in `loops_` of the kernel's first loop.
  int64_t count_;
  Block largest_;
};

}  // namespace tandem::internal::cpu
