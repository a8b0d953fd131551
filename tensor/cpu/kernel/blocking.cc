#include "tensor/cpu/kernel/blocking.h"

#include <algorithm>
#include <cstring>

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
  // The longer side goes innermost, where rows are too short for a call each.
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
  copy_block(element_size, from, {row_stride, column_stride}, to,
             {block.columns, 1}, block);
}

void Placement::scatter(const void* from, Block block, void* to) const {
  copy_block(element_size, from, {block.columns, 1}, to,
             {row_stride, column_stride}, block);
}

void Placement::enumerate(int64_t offset, Block block, int64_t* to) const {
  for (int64_t row = 0; row < block.rows; ++row) {
    for (int64_t column = 0; column < block.columns; ++column) {
      *to++ = offset + row * row_stride + column * column_stride;
    }
  }
}

Blocking::Blocking(const Shape& loops)
    : loops_(pad_to_two(loops, 1)), counts_(loops_) {
  const size_t row = loops_.size() - 2;
  largest_.columns = std::min(loops_.back(), kBlockSize);
  largest_.rows = std::min(loops_[row], kBlockSize / largest_.columns);
  counts_[row] = (loops_[row] + largest_.rows - 1) / largest_.rows;
  counts_.back() = (loops_.back() + largest_.columns - 1) / largest_.columns;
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
  return placement;
}

Shape Blocking::position(const Slab& slab, int64_t number) const {
  Shape position = counts_;
  for (size_t d = counts_.size(); d-- > 0;) {
    const int64_t length = d == slab.loop ? slab.end - slab.begin : counts_[d];
    position[d] = number % length;
    number /= length;
  }
  position[slab.loop] += slab.begin;
  return position;
}

void Blocking::advance(const Slab& slab, Shape& position) const {
  for (size_t d = counts_.size(); d-- > 0;) {
    const bool cut = d == slab.loop;
    if (++position[d] < (cut ? slab.end : counts_[d])) {
      return;
    }
    position[d] = cut ? slab.begin : 0;
  }
}

Block Blocking::block(const Shape& position) const {
  const size_t row = loops_.size() - 2;
  return {std::min(largest_.rows, loops_[row] - position[row] * largest_.rows),
          std::min(largest_.columns,
                   loops_.back() - position.back() * largest_.columns)};
}

}  // namespace tandem::internal::cpu
