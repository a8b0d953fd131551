#include "tensor/cpu/matmul/gemm.h"

#include <algorithm>
#include <type_traits>

#include "tensor/cpu/matmul/panel.h"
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

// Share `share` of `shares` of a matrix's cache lines.
void prefetch(StridedMatrix matrix, int64_t rows, int64_t columns,
              int64_t share, int64_t shares) {
  if (matrix.column_stride != 1) {
    matrix = matrix.transposed();
    std::swap(rows, columns);
  }
  const Piece piece(share, shares, rows);
  for (int64_t row = piece.first; row < piece.first + piece.size; ++row) {
    for (int64_t column = 0; column < columns; column += 16) {
      __builtin_prefetch(matrix.from(row, column).data, 0, 2);
    }
  }
}

void panel_gemm(const Gemm& g, const float* a, const float* b, float* c,
                bool accumulate) {
  const StridedMatrix left = g.transpose_a ? StridedMatrix{a, 1, g.a_stride}
                                           : StridedMatrix{a, g.a_stride, 1};
  const StridedMatrix right = g.transpose_b ? StridedMatrix{b, 1, g.b_stride}
                                            : StridedMatrix{b, g.b_stride, 1};
  const int64_t width = panel_width();
  const int64_t layers = divide_up(g.k, kPanelDepth);
  const int64_t panels = layers * divide_up(g.n, width);
  // Such a right operand lies in the first-level cache as it is.
  const bool is_small = (g.transpose_b ? g.n : g.k) * g.b_stride <= 4096;
  struct Part {
    Piece depth;
    int64_t column, columns;
  };
  const auto part_of = [&](int64_t number) {
    const int64_t column = number / layers * width;
    return Part{
        {number % layers, layers, g.k}, column, std::min(width, g.n - column)};
  };
  alignas(64) float panel[kPanelDepth * 4 * kMaxLanes];
  for (int64_t number = 0; number < panels; ++number) {
    const auto [depth, column, columns] = part_of(number);
    // Packing pays unless the rows are close already, or are hardly used twice.
    const bool packs = g.transpose_b || columns % kMaxLanes != 0 ||
                       (g.b_stride > width && g.m > 6 && !is_small);
    const StridedMatrix part = right.from(depth.first, column);
    if (packs) {
      pack_panel(part, depth.size, columns, panel, width);
    }
    // The next panel comes from memory while this one is multiplied.
    const int64_t strip = packs && !is_small && number + 1 < panels ? 6 : g.m;
    for (int64_t row = 0; row < g.m; row += strip) {
      if (strip < g.m) {
        const Part next = part_of(number + 1);
        prefetch(right.from(next.depth.first, next.column), next.depth.size,
                 next.columns, row / strip, divide_up(g.m, strip));
      }
      multiply({std::min(strip, g.m - row), columns, depth.size,
                left.from(row, depth.first), packs ? panel : part.data,
                c + row * g.c_stride + column, g.c_stride,
                accumulate || depth.first > 0, packs ? width : g.b_stride});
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
