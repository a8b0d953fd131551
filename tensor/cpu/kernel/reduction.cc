#include "tensor/cpu/kernel/reduction.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#include "tensor/cpu/kernel/simd.h"

namespace tandem::internal::cpu {
namespace {

template <class T, class R = T, bool kOfSquares = false>
struct Sum {
  using Value = T;
  using Result = R;
  using Partial = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;
  static constexpr Partial kIdentity = 0;
  static constexpr bool kSquares = kOfSquares;
  static Partial combine(Partial a, Partial b) { return a + b; }
};

template <class T>
struct Max {
  using Value = T;
  using Result = T;
  using Partial = T;
  static constexpr bool kSquares = false;
  using Limits = std::numeric_limits<T>;
  static constexpr T kIdentity = [] {
    if constexpr (Limits::has_infinity) {
      return -Limits::infinity();
    }
    return Limits::lowest();
  }();
  // Prefers +0 to -0, so that the order of the operands does not matter.
  static T combine(T a, T b) {
    return a > b || std::isnan(a) || (a == b && std::signbit(b)) ? a : b;
  }
};

template <class R>
void start(void* partial, int64_t begin, int64_t end) {
  auto* elements = static_cast<R::Partial*>(partial);
  std::fill(elements + begin, elements + end, R::kIdentity);
}

// For a block whose rows each fold into one element, or into adjacent ones.
template <auto kRows, auto kColumns, class T, class Partial>
void fold_floats(const T* from, Block block, const Placement& placement,
                 Partial* to) {
  const auto [rows, columns] = block;
  const int64_t stride = placement.row_stride;
  if (placement.column_stride == 0) {
    stride == 0 ? kRows(from, 1, block.size(), to, 0)
                : kRows(from, rows, columns, to, stride);
  } else if (stride == 0) {
    kColumns(from, rows, columns, to);
  } else {
    for (int64_t row = 0; row < rows; ++row) {
      kColumns(from + row * columns, 1, columns, to + row * stride);
    }
  }
}

template <class R>
void fold(const void* values, Block block, const Placement& placement,
          int64_t offset, void* partial) {
  const auto* from = static_cast<const R::Value*>(values);
  auto* to = static_cast<R::Partial*>(partial) + offset;
  const int64_t stride = placement.column_stride;
  if (stride <= 1) {
    using T = R::Value;
    if constexpr (R::kSquares) {
      return fold_floats<simd_square_rows, simd_square_columns>(from, block,
                                                                placement, to);
    } else if constexpr (std::is_floating_point_v<T> &&
                         !std::is_same_v<R, Max<T>>) {
      return fold_floats<simd_sum_rows<T>, simd_sum_columns<T>>(from, block,
                                                                placement, to);
    } else if constexpr (std::is_floating_point_v<T>) {
      return fold_floats<simd_max_rows<T>, simd_max_columns<T>>(from, block,
                                                                placement, to);
    }
  }
  for (int64_t row = 0; row < block.rows; ++row, to += placement.row_stride) {
    for (int64_t i = 0; i < block.columns; ++i) {
      const auto x = static_cast<R::Partial>(*from++);
      if constexpr (R::kSquares) {
        to[i * stride] += x * x;
      } else {
        to[i * stride] = R::combine(to[i * stride], x);
      }
    }
  }
}

template <class R>
void finish(const std::byte* partials, int copies, int64_t spacing,
            int64_t begin, int64_t end, void* out) {
  if (copies == 1) {
    const auto* totals = reinterpret_cast<const R::Partial*>(partials);
#pragma omp simd
    for (int64_t i = begin; i < end; ++i) {
      static_cast<R::Result*>(out)[i] = static_cast<R::Result>(totals[i]);
    }
    return;
  }
  constexpr int64_t kChunk = 64;
  for (int64_t first = begin; first < end; first += kChunk) {
    const int64_t count = std::min(kChunk, end - first);
    typename R::Partial totals[kChunk];
    std::fill_n(totals, count, R::kIdentity);
    for (int copy = 0; copy < copies; ++copy) {
      const auto* partial =
          reinterpret_cast<const R::Partial*>(partials + copy * spacing) +
          first;
#pragma omp simd
      for (int64_t i = 0; i < count; ++i) {
        totals[i] = R::combine(totals[i], partial[i]);
      }
    }
    std::transform(totals, totals + count, static_cast<R::Result*>(out) + first,
                   [](auto total) { return static_cast<R::Result>(total); });
  }
}

template <class R>
constexpr Reduction kReduction{start<R>, fold<R>, finish<R>};

}  // namespace

Reduction Reduction::find(Op op, DType dtype) {
  return visit_dtype(dtype, [&](auto zero) {
    using T = decltype(zero);
    return op == Op::kSum ? kReduction<Sum<T>> : kReduction<Max<T>>;
  });
}

Reduction Reduction::widening_sum(bool squares) {
  return squares ? kReduction<Sum<float, double, true>>
                 : kReduction<Sum<float, double>>;
}

}  // namespace tandem::internal::cpu
