// The float64 matrix product, on one thread.
#pragma once

#include <cstdint>

#include "tensor/cpu/matmul/panel.h"

namespace tandem::internal::cpu {

// c[m, n] += a[m, k] b[k, n]. Each sum runs through the depth in order, so it
// does not depend on how threads share the rows and columns.
void add_product(int64_t m, int64_t n, int64_t k, Strided<double> a,
                 Strided<double> b, double* c, int64_t c_stride);

}  // namespace tandem::internal::cpu
