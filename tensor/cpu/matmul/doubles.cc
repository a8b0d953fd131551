// Highway compiles this file once for each instruction set.
#include "tensor/cpu/matmul/doubles.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/matmul/doubles.cc"
#include "hwy/foreach_target.h"
#include "tensor/cpu/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::internal::cpu::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<double> kDoubles;
constexpr int64_t kDoubleLanes = hn::MaxLanes(kDoubles);
// A tile's sums take 24 of AVX-512's 32 registers, or 12 of the others' 16.
constexpr int kTileVectors = kDoubleLanes == 8 ? 4 : 2;
constexpr int64_t kTileWidth = kTileVectors * kDoubleLanes;

// tile += a[rows, depth] panel[depth, kTileWidth]. Rows beyond `rows` repeat
// the last, so that one loop serves the edge too.
void add_to_tile(Strided<double> a, int64_t rows, int64_t depth,
                 const double* panel, double (&tile)[kStripRows][kTileWidth]) {
  const double* left[kStripRows];
  hn::Vec<decltype(kDoubles)> sums[kStripRows][kTileVectors];
#pragma GCC unroll 6
  for (int64_t r = 0; r < kStripRows; ++r) {
    left[r] = a.from(std::min(r, rows - 1), 0).data;
#pragma GCC unroll 4
    for (int v = 0; v < kTileVectors; ++v) {
      sums[r][v] = hn::Load(kDoubles, tile[r] + v * kDoubleLanes);
    }
  }
  for (int64_t p = 0; p < depth; ++p, panel += kTileWidth) {
#pragma GCC unroll 6
    for (int r = 0; r < kStripRows; ++r) {
      const auto x = hn::Set(kDoubles, left[r][p * a.column_stride]);
#pragma GCC unroll 4
      for (int v = 0; v < kTileVectors; ++v) {
        const auto right = hn::Load(kDoubles, panel + v * kDoubleLanes);
        sums[r][v] = hn::MulAdd(x, right, sums[r][v]);
      }
    }
  }
#pragma GCC unroll 6
  for (int r = 0; r < kStripRows; ++r) {
#pragma GCC unroll 4
    for (int v = 0; v < kTileVectors; ++v) {
      hn::Store(sums[r][v], kDoubles, tile[r] + v * kDoubleLanes);
    }
  }
}

void add_double_product(int64_t m, int64_t n, int64_t k, Strided<double> a,
                        Strided<double> b, double* c, int64_t c_stride) {
  HWY_ALIGN double panel[kPanelDepth * kTileWidth];
  HWY_ALIGN double tile[kStripRows][kTileWidth] = {};
  for (int64_t first = 0; first < k; first += kPanelDepth) {
    const int64_t depth = std::min(kPanelDepth, k - first);
    for (int64_t j = 0; j < n; j += kTileWidth) {
      const int64_t width = std::min(kTileWidth, n - j);
      std::fill_n(panel, width < kTileWidth ? depth * kTileWidth : 0, 0.0);
      for (int64_t p = 0; p < depth; ++p) {
        for (int64_t q = 0; q < width; ++q) {
          panel[p * kTileWidth + q] = *b.from(first + p, j + q).data;
        }
      }
      for (int64_t i = 0; i < m; i += kStripRows) {
        const int64_t rows = std::min(kStripRows, m - i);
        for (int64_t r = 0; r < rows; ++r) {
          std::copy_n(c + (i + r) * c_stride + j, width, tile[r]);
        }
        add_to_tile(a.from(i, first), rows, depth, panel, tile);
        for (int64_t r = 0; r < rows; ++r) {
          std::copy_n(tile[r], width, c + (i + r) * c_stride + j);
        }
      }
    }
  }
}

}  // namespace
}  // namespace tandem::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem::internal::cpu {

HWY_EXPORT(add_double_product);

void add_product(int64_t m, int64_t n, int64_t k, Strided<double> a,
                 Strided<double> b, double* c, int64_t c_stride) {
  HWY_DYNAMIC_DISPATCH(add_double_product)(m, n, k, a, b, c, c_stride);
}

}  // namespace tandem::internal::cpu
#endif
