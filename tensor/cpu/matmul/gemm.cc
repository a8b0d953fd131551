#include "tensor/cpu/matmul/gemm.h"

#include <algorithm>
#include <type_traits>

#include "tensor/cpu/matmul/blocked.h"

namespace tandem::internal::cpu {
namespace {

template <class T>
void plain_gemm(const Gemm& g, const T* a, const T* b, T* c, bool accumulate) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  for (int64_t i = 0; i < g.m; ++i) {
    T* row = c + i * g.c_stride;
    if (!accumulate) {
      std::fill_n(row, g.n, T{});
    }
    for (int64_t p = 0; p < g.k; ++p) {
      const auto x = static_cast<Wrapping>(
          a[g.transpose_a ? p * g.a_stride + i : i * g.a_stride + p]);
      for (int64_t j = 0; j < g.n; ++j) {
        const T y = b[g.transpose_b ? j * g.b_stride + p : p * g.b_stride + j];
        row[j] = static_cast<T>(row[j] + x * y);
      }
    }
  }
}

void float_gemm(const Gemm& g, const float* a, const float* b, float* c,
                bool accumulate) {
  const auto matrix = [](const float* data, bool transposed, int64_t stride) {
    return transposed ? StridedMatrix{data, 1, stride}
                      : StridedMatrix{data, stride, 1};
  };
  const Term term{matrix(a, g.transpose_a, g.a_stride),
                  matrix(b, g.transpose_b, g.b_stride), g.k};
  BlockedProduct(g.m, g.n, {&term, 1}).run(c, g.c_stride, accumulate);
}

}  // namespace

void Gemm::run(DType dtype, const void* a, const void* b, void* c,
               bool accumulate) const {
  if (dtype == DType::kFloat32) {
    float_gemm(*this, static_cast<const float*>(a),
               static_cast<const float*>(b), static_cast<float*>(c),
               accumulate);
    return;
  }
  visit_dtype(dtype, [&](auto zero) {
    using T = decltype(zero);
    plain_gemm(*this, static_cast<const T*>(a), static_cast<const T*>(b),
               static_cast<T*>(c), accumulate);
  });
}

}  // namespace tandem::internal::cpu
