// The float32 matmul.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "tensor/cpu/matmul/panel.h"

namespace tandem::internal::cpu {

// Splitting one matrix product among threads.

struct Range {
  int64_t end() const { return first + size; }
  // One of the consecutive parts that have `most` each, but for the last.
  Range chunk(int64_t index, int64_t most) const {
    return {first + index * most, std::min(most, size - index * most)};
  }

  int64_t first, size;
};

// The cost of a product, for `count_parts`. Thin ones are bound by memory, and
// the others by arithmetic.
inline int64_t product_cost(int64_t m, int64_t n, int64_t k) {
  return m * n / 8 * k + m * k + k * n + m * n;
}

// One thread's rows and columns of the result, summed over a range of the depth
// (k). It may be empty. Its first column and depth are multiples of kMaxLanes.
struct ProductShare {
  Range rows, columns, depth;
};

// Splits the product of [m, k] and [k, n] into `count` shares. The split
// depends only on the arguments, so results repeat bit for bit.
class ProductSplit {
 public:
  // If the depth is cut (split-K), the caller must add up the shares' results.
  enum class DepthCut {
    kNever,
    kIfDeep,
    // For a weight's gradient, whose depth is the batch. Each thread has just
    // written its own part of that, and still has it in its cache.
    kGladly,
  };

  // To fetch and pack the right operand costs about as much as this many more
  // rows would, and to fetch the left as this many more columns.
  struct Fetching {
    int64_t right_in_rows, left_in_columns;
  };

  ProductSplit(int64_t m, int64_t n, int64_t k, int count, DepthCut cut,
               Fetching fetching);

  int depth_parts() const { return depth_parts_; }
  ProductShare operator[](int64_t index) const;
  ProductShare largest() const;  // Bounds the sizes of all.

 private:
  int64_t m_, n_, k_;
  int row_parts_ = 1, column_parts_ = 1, depth_parts_ = 1;
};

// A float32 matrix product on one thread, in blocks that suit the caches.
//
// A block of the right operand is packed into panels, and stays in the
// second-level cache. Each strip of the left operand then sweeps across it.
// Either operand is read in place where that is as fast.

// a[m, depth] b[depth, n]. The depth is at least 1.
struct Term {
  StridedMatrix a, b;
  int64_t depth;
};

// A sum of matrix products, computed as one product concatenated along k.
class BlockedProduct {
 public:
  // If `is_packed`, there is one term, and `pack_matrix` wrote its `b.data`.
  // With a row-major `a` it then needs no scratch.
  BlockedProduct(int64_t m, int64_t n, std::span<const Term> terms,
                 bool is_packed = false);

  // The scratch that any share needs, in floats, rounded up to cache lines.
  int64_t scratch_size() const { return right_scratch_ + left_scratch_; }

  // Computes one share. `c` points to the whole result, not to the share.
  void run(const ProductShare& share, float* c, int64_t c_stride,
           bool accumulate, float* scratch) const;

  // Computes the whole product, and provides its own scratch.
  void run(float* c, int64_t c_stride, bool accumulate) const;

 private:
  enum class Method {
    kDots,     // A few rows or columns; both operands contiguous along k.
    kStreams,  // A few rows: the right operand streams by, read in place.
    kThin,     // Narrow blocks for the first-level cache, fetched ahead.
    kWide,
  };

  Method choose_method() const;
  void run_dots(const ProductShare& share, float* c, int64_t c_stride,
                bool accumulate) const;
  int64_t block_end(int64_t column, int64_t end) const;
  void provide_right(Range depth, Range columns, float* scratch,
                     PanelProduct& product) const;
  Lookahead lookahead(Range depth, int64_t column) const;
  void multiply_packing_left(Range rows, Range depth, float* scratch,
                             PanelProduct product) const;

  // Calls visit(a, b, offset in `depth`, size) for the terms' parts in `depth`.
  template <class Visit>
  void for_each_term(Range depth, Visit visit) const;

  int64_t m_, n_, k_ = 0;
  std::span<const Term> terms_;
  bool is_packed_;
  int64_t width_ = panel_width();
  bool packs_left_, packs_right_;
  Method method_;
  int64_t block_depth_, block_columns_;  // Upper bounds.
  int64_t right_scratch_ = 0, left_scratch_ = 0;
};

// Packs some columns of b[depth, n], from a multiple of kPackedColumns on.
void pack_matrix(StridedMatrix b, int64_t depth, Range columns, float* packed);

}  // namespace tandem::internal::cpu
