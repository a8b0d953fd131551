// One matrix product, for matmul and for convolutions written as one.
#pragma once

#include <cstdint>

#include "tensor/dtype.h"

namespace tandem::internal::cpu {

// C[m, n] = A[m, k] B[k, n]. All three are row-major, with rows `*_stride`
// apart; a transposed operand is stored as [k, m] or [n, k].
struct Gemm {
  // On one thread. Adds to C if `accumulate`. Only float32 is tuned.
  void run(DType dtype, const void* a, const void* b, void* c,
           bool accumulate = false) const;

  int64_t m, n, k;
  bool transpose_a, transpose_b;
  int64_t a_stride, b_stride, c_stride;
};

}  // namespace tandem::internal::cpu
