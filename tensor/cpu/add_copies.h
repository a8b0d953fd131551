// Ends a sum that threads have shared out.
#pragma once

#include <cstdint>

#include "tensor/cpu/parallel.h"

namespace tandem::internal::cpu {

// Adds `count` arrays of `size`, which follow each other, to `total` in order.
inline void add_copies(const float* copies, int64_t count, int64_t size,
                       float* total) {
  for_each_part(count_parts(size, (count + 2) * size), size,
                [=](int, int64_t begin, int64_t end) {
                  for (int64_t copy = 0; copy < count; ++copy) {
                    const float* from = copies + copy * size;
#pragma omp simd
                    for (int64_t i = begin; i < end; ++i) {
                      total[i] += from[i];
                    }
                  }
                });
}

}  // namespace tandem::internal::cpu
