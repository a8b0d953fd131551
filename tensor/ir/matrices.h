// The operands of matrix products.
#pragma once

#include <cstdint>
#include <optional>

#include "tensor/ir/layout.h"
#include "tensor/ir/op_spec.h"

namespace tandem::internal {

// A layout [batch, rows, columns] as BLAS describes it. So a slice of a wider
// matrix, or one matrix repeated through a batch, needs no copy.
struct Matrices {
  // Whether the rows, or else the columns, are dense and do not overlap.
  static bool fits(const Layout& layout);

  explicit Matrices(const Layout& layout);  // It must fit.

  int64_t row_stride() const { return transposed ? 1 : leading; }
  int64_t column_stride() const { return transposed ? leading : 1; }

  bool transposed;  // Column-major.
  int64_t leading;  // The stride that need not be 1.
  int64_t spacing;  // From one matrix to the next.
};

struct MatmulAttributes {
  int64_t allow_reordered_sums = 1;  // `cpu::Settings` when the op was called.
};

// A convolution whose one window covers the image is a linear layer.

// The product that computes `conv`, or either of its gradients, from the same
// three pointers, if there is one.
std::optional<OpSpec> as_matmul(const OpSpec& conv);

}  // namespace tandem::internal
