#include "tensor/cpu/kernel/blocking.h"

#include <algorithm>
#include <cstring>

#include "tensor/cpu/kernel/simd.h"
#include "tensor/ir/layout.h"

namespace tandem::internal::cpu {
namespace {

Shape pad_to_two(Shape shape, int64_t value) {
  while (shape.size() < 2) {
    shape.insert(shape.begin(), value);
  }
  return shape;
}

struct Steps {
  int64_t row, column;
};

template <size_t kSize>
void copy_elements(const std::byte* from, Steps in, std::byte* to, Steps out,
                   Block block) {
  // Very short rows are not worth a memmove each, so loop along the columns.
  if (block.columns < 8 && block.rows > block.columns) {
    std::swap(block.rows, block.columns);
    std::swap(in.row, in.column);
    std::swap(out.row, out.column);
  }
  for (int64_t row = 0; row < block.rows; ++row) {
    if (in.column == 1 && out.column == 1) {
      std::memmove(to, from, block.columns * kSize);
    } else if (in.column == 0 && out.column == 1) {
      std::byte value[kSize];
      std::memcpy(value, from, kSize);
#pragma omp simd
      for (int64_t i = 0; i < block.columns; ++i) {
        std::memcpy(to + i * kSize, value, kSize);
      }
    } else {
      for (int64_t i = 0; i < block.columns; ++i) {
        std::memmove(to + i * out.column * kSize, from + i * in.column * kSize,
                     kSize);
      }
    }
    from += in.row * kSize;
    to += out.row * kSize;
  }
}

void copy_block(int64_t element_size, const void* from, Steps in, void* to,
                Steps out, Block block) {
  if (in.row == in.column * block.columns &&
      out.row == out.column * block.columns) {
    block = {1, block.size()};
  }
  const auto copy = element_size == 1   ? copy_elements<1>
                    : element_size == 2 ? copy_elements<2>
                    : element_size == 4 ? copy_elements<4>
                                        : copy_elements<8>;
  copy(static_cast<const std::byte*>(from), in, static_cast<std::byte*>(to),
       out, block);
}

}  // namespace

void Placement::gather(const void* from, Block block, void* to) const {
  if (column_stride == 0 && element_size == 4) {
    return row_stride == 0
               ? simd_spread(from, 0, 1, block.size(), to)
               : simd_spread(from, row_stride, block.rows, block.columns, to);
  }
  copy_block(element_size, from, {row_stride, column_stride}, to,
             {block.columns, 1}, block);
}

void Placement::scatter(const void* from, Block block, void* to) const {
  copy_block(element_size, from, {block.columns, 1}, to,
             {row_stride, column_stride}, block);
}

void Placement::enumerate(int64_t offset, Block block, int64_t* to) const {
  simd_enumerate(offset, row_stride, column_stride, block.rows, block.columns,
                 to);
}

Blocking::Blocking(const Shape& loops, bool single_rows)
    : loops_(pad_to_two(loops, 1)),
      counts_(loops_),
      outermost_(loops.size() < 2 ? 1 : 0) {
  largest_.columns = std::min(loops_.back(), kBlockSize);
  largest_.rows = single_rows ? 1
                              : std::min(loops_[loops_.size() - 2],
                                         kBlockSize / largest_.columns);
  count_blocks();
}

Blocking Blocking::shortened(int64_t length) const {
  Blocking result = *this;
  result.loops_[outermost_] = result.counts_[outermost_] = length;
  result.count_blocks();
  return result;
}

void Blocking::count_blocks() {
  const size_t row = loops_.size() - 2;
  counts_[row] = divide_up(loops_[row], largest_.rows);
  counts_.back() = divide_up(loops_.back(), largest_.columns);
  count_ = numel(counts_);
}

Placement Blocking::place(const Shape& strides, int64_t element_size) const {
  const size_t row = loops_.size() - 2;
  Placement placement{.steps = pad_to_two(strides, 0)};
  placement.row_stride = placement.steps[row];
  placement.column_stride = placement.steps.back();
  placement.element_size = element_size;
  placement.steps[row] *= largest_.rows;
  placement.steps.back() *= largest_.columns;
  placement.contiguous =
      (largest_.columns == 1 || placement.column_stride == 1) &&
      (largest_.rows == 1 || placement.row_stride == largest_.columns);
  placement.uniform = !placement.contiguous && placement.column_stride == 0 &&
                      (largest_.rows == 1 || placement.row_stride == 0);
  return placement;
}

Shape Blocking::position(const Slab& slab, int64_t number) const {
  Shape position = Shape::filled(counts_.size(), 0);
  for (size_t d = counts_.size(); number > 0 && d-- > 0;) {
    const int64_t length = d == slab.loop ? slab.end - slab.begin : counts_[d];
    position[d] = number % length;
    number /= length;
  }
  position[slab.loop] += slab.begin;
  return position;
}

}  // namespace tandem::internal::cpu
