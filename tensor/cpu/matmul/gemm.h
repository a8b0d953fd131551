// One matrix product of any type, on one thread. Integers are not tuned.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "tensor/cpu/matmul/blocked.h"
#include "tensor/cpu/matmul/doubles.h"

namespace tandem::internal::cpu {

// c[m, n] = a[m, k] b[k, n], or += that. The rows of c are `c_stride` apart.
template <class T>
void gemm(int64_t m, int64_t n, int64_t k, Strided<T> a, Strided<T> b, T* c,
          int64_t c_stride, bool accumulate = false) {
  if constexpr (std::is_same_v<T, float>) {
    const Term term{a, b, k};
    BlockedProduct(m, n, {&term, 1}).run(c, c_stride, accumulate);
  } else if constexpr (std::is_same_v<T, double>) {
    for (int64_t i = 0; i < m && !accumulate; ++i) {
      std::fill_n(c + i * c_stride, n, 0.0);
    }
    add_product(m, n, k, a, b, c, c_stride);
  } else {
    using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
    for (int64_t i = 0; i < m; ++i, c += c_stride) {
      std::fill_n(c, accumulate ? 0 : n, T{});
      for (int64_t p = 0; p < k; ++p) {
        const auto x = static_cast<Wrapping>(*a.from(i, p).data);
        for (int64_t j = 0; j < n; ++j) {
          c[j] = static_cast<T>(c[j] + x * *b.from(p, j).data);
        }
      }
    }
  }
}

}  // namespace tandem::internal::cpu
