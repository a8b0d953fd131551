// Matrix products whose rows may lie anywhere in memory, in float32, float64
// and bfloat16. A matmul is the plain case. In a convolution the rows are the
// windows of an image, which are read in place (implicit GEMM).
//
// The right operand is packed block by block, while the products of the block
// before prefetch it. Offsets and strides count elements.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "tensor/cpu/matmul/blocked.h"
#include "tensor/cpu/row_source.h"
#include "tensor/runtime/backend.h"

namespace tandem::internal::cpu {

// The offsets that three nested loops visit, such as over images, their rows
// and their columns.
struct OffsetGrid {
  static OffsetGrid line(int64_t count, int64_t stride, int64_t first = 0) {
    return {{1, 1, count}, {0, 0, stride}, first};
  }

  int64_t size() const { return counts[0] * counts[1] * counts[2]; }

  // Writes a range of the offsets, each times `scale`.
  void list(Range range, int64_t scale, int64_t* to) const;

  std::array<int64_t, 3> counts, strides;
  int64_t first = 0;
};

// An operand as contiguous lines: one for each value of the depth, or else one
// for each row of the left operand or column of the right.
struct Factor {
  OffsetGrid lines;
  bool is_by_depth = false;
  // For lines by depth that may hang over the edge of an image: the part of a
  // line that exists, by its place in the innermost loop. The rest counts as 0.
  std::vector<Range> parts;
};

// Rows of the result that sum over the same parts of the depth. Windows that
// overlap the padding in the same way are such a class.
struct RowClass {
  struct Run {
    int64_t left;   // From the start of a row of the left operand.
    int64_t first;  // In the depth. It is even for bfloat16.
    int64_t depth;
  };

  Factor left;  // If it is by depth, one run covers all of that.
  OffsetGrid result;
  std::vector<Run> runs;
};

struct GatheredProduct {
  int64_t columns, depth;
  Factor right;
  std::vector<RowClass> classes;
};

// Products that write different parts of one result. All are repeated, for a
// batch or for groups, with the three operands moved on by `spacing`.
struct GatheredProducts {
  std::vector<GatheredProduct> products;
  int64_t repeats = 1;
  std::array<int64_t, 3> spacing{};
};

// In a bfloat16 product, the second input and the result may be float32. They
// are rounded as casts would round them.
struct ProductTypes {
  explicit ProductTypes(const OpSpec& spec)
      : arithmetic(spec.dtype),
        right(spec.inputs[1].dtype),
        result(spec.output().dtype) {}

  explicit ProductTypes(DType all) : arithmetic(all), right(all), result(all) {}

  DType arithmetic, right, result;
};

std::unique_ptr<Executable> prepare_gathered(ProductTypes types,
                                             GatheredProducts products);

// c[m, n] = a[m, k] b[k, n] on this thread. All are row-major, and c is dense.
void multiply_doubles(int64_t m, int64_t n, int64_t k, Strided<double> a,
                      Strided<double> b, double* c);

// A kMatmul as a whole, or a few rows of it at a time.
std::unique_ptr<Executable> prepare_gathered_matmul(const OpSpec& spec);
std::unique_ptr<RowSource> prepare_gathered_rows(const OpSpec& spec);

}  // namespace tandem::internal::cpu
