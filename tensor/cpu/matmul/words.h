// The vectorized loops of a gathered product (gathered.h), on one thread.
//
// They work on *words*, each of which fills one lane of a vector: a float, a
// double, or two bfloat16 values that are neighbours along the depth. One
// instruction multiplies two such pairs and adds both products to a float, so
// the same loops serve all three types. A *step* is one word of depth.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "tensor/dtype.h"

namespace tandem::internal::cpu {

// The sizes that follow from the type that a product multiplies in.
struct Words {
  explicit Words(DType dtype);

  int64_t steps(int64_t depth) const {
    return values == 1 ? depth : (depth + 1) / 2;
  }

  DType dtype;
  int64_t bytes;   // Of a word, and of a sum.
  int64_t values;  // In a word.
  int64_t width;   // The columns of a panel.
};

// A matrix as contiguous lines. Its type may be float32 where the words are
// bfloat16, and its values are then rounded.
struct MatrixLines {
  const std::byte* data;
  DType dtype;
  std::span<const int64_t> offsets;  // Of each line, in bytes.
  int64_t length;
};

// A panel is [steps, width] words.
struct Panels {
  std::byte* data;
  int64_t width;
  int64_t spacing;  // In bytes.
  // Whether the last is only as wide as its columns, rounded up to whole
  // vectors, as those of a right operand must be.
  bool narrows = true;
};

// These pack a matrix that has a line for each value of the depth, and one that
// has a line for each column. Both fill the rest of a word or vector with
// zeros.
void pack_by_depth(const Words& words, const MatrixLines& from, Panels to);
void pack_by_columns(const Words& words, const MatrixLines& from, Panels to);

// A stretch of the depth that is evenly spaced in the left operand.
struct PanelRun {
  int64_t left;   // In bytes, from the start of a row.
  int64_t step;   // Its first step in the panels.
  int64_t depth;  // In values.
};

// Cache lines to prefetch during a product, as far as it has the time.
using LinesAhead = std::span<const std::byte* const>;

// The result of bfloat16 words is rounded to that type, even if it is stored as
// float32.
struct ResultRows {
  std::byte* data;
  DType dtype;
  const int64_t* offsets;  // Of each row, in bytes.
};

struct WordProduct {
  int64_t rows, columns;
  const std::byte* left;
  const int64_t* left_rows;  // In bytes.
  int64_t left_step;         // From one word of a row to the next, in bytes.
  std::span<const PanelRun> runs;
  Panels right;
  // Sums that pass from one part of the depth to the next, in rows of whole
  // vectors. They are read if `continues`, and written if there is no result.
  std::byte* sums = nullptr;
  int64_t sums_stride = 0;  // In bytes.
  bool continues = false;
  ResultRows result = {};
};

void multiply(const Words& words, const WordProduct& product,
              LinesAhead ahead = {});

// Adds up `count` arrays of [rows, stride] sums that are `spacing` bytes apart,
// in order, and writes the totals.
struct SumCopies {
  const std::byte* data;
  int64_t rows, columns, stride, count = 1, spacing = 0;
};
void write_totals(const Words& words, const SumCopies& sums,
                  const ResultRows& result);

}  // namespace tandem::internal::cpu
