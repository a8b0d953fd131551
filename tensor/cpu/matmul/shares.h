// How threads share out one matrix product.
#pragma once

#include <cstdint>

namespace tandem::internal::cpu {

struct Range {
  int64_t end() const { return first + size; }

  int64_t first, size;
};

// Some rows and columns of the result, summed over some of the depth. It may be
// empty. Its first column is a multiple of kMaxLanes.
struct ProductShare {
  Range rows, columns, depth;
};

// Cuts [m, k] by [k, n] into `count` shares. It depends on nothing else, so
// results repeat bit for bit.
class ProductSplit {
 public:
  // Shares of the depth each need a result of their own, to be added up.
  ProductSplit(int64_t m, int64_t n, int64_t k, int count, bool may_cut_depth);

  int depth_parts() const { return depth_parts_; }
  ProductShare operator[](int64_t index) const;

 private:
  int64_t m_, n_, k_;
  int row_parts_ = 1, column_parts_ = 1, depth_parts_ = 1;
};

}  // namespace tandem::internal::cpu
