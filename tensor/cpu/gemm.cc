#include "tensor/cpu/gemm.h"

#include <algorithm>
#include <type_traits>

#include "tensor/cpu/panel.h"
#include "tensor/cpu/parallel.h"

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

void panel_gemm(const Gemm& g, const float* a, const float* b, float* c,
                bool accumulate) {
  const StridedMatrix left = g.transpose_a ? StridedMatrix{a, 1, g.a_stride}
                                           : StridedMatrix{a, g.a_stride, 1};
  const StridedMatrix right = g.transpose_b ? StridedMatrix{b, 1, g.b_stride}
                                            : StridedMatrix{b, g.b_stride, 1};
  alignas(64) float panel[kPanelDepth * 4 * kMaxLanes];
  const int64_t width = panel_width();
  const int64_t layers = divide_up(g.k, kPanelDepth);
  for (int64_t column = 0; column < g.n; column += width) {
    const int64_t columns = std::min(width, g.n - column);
    // Packing pays unless the rows are close already, or are hardly used twice.
    const bool packs = g.transpose_b || columns % kMaxLanes != 0 ||
                       (g.b_stride > width && g.m > 6);
    for (int64_t layer = 0; layer < layers; ++layer) {
      const Piece depth(layer, layers, g.k);
      const StridedMatrix part = right.from(depth.first, column);
      if (packs) {
        pack_panel(part, depth.size, columns, panel, width);
      }
      multiply({g.m, columns, depth.size, left.from(0, depth.first),
                packs ? panel : part.data, c + column, g.c_stride,
                accumulate || layer > 0, packs ? width : g.b_stride});
    }
  }
}

}  // namespace

void Gemm::run(DType dtype, const void* a, const void* b, void* c,
               bool accumulate) const {
  if (dtype == DType::kFloat32) {
    panel_gemm(*this, static_cast<const float*>(a),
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
