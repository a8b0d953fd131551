// The products of words.h. Highway compiles this file once for each instruction
// set.
#include <algorithm>
#include <array>
#include <utility>

#include "tensor/cpu/matmul/panel.h"
#include "tensor/cpu/matmul/words.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/matmul/word_tiles.cc"
#include "hwy/foreach_target.h"
#include "tensor/cpu/matmul/halves-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::internal::cpu::HWY_NAMESPACE {
namespace {

constexpr int kMaxRows = kStripRows;
constexpr int kMaxVectors = kLanes == 16 ? 4 : 2;
constexpr int64_t kVectorBytes = kLanes * sizeof(float);

template <class T, bool kHasPairs = false>
struct Arithmetic {
  using Sum = T;
  using Vector = hn::Vec<hn::ScalableTag<T>>;
  static constexpr hn::ScalableTag<T> kTag{};
  static constexpr int64_t kSums = kVectorBytes / sizeof(T);  // In a vector.
  static constexpr bool kPairs = kHasPairs;

  static HWY_INLINE Vector load(const std::byte* from) {
    return hn::LoadU(kTag, reinterpret_cast<const T*>(from));
  }

  // Repeats a word, or with kBytes of 2 the lower half of one.
  template <size_t kBytes>
  static HWY_INLINE Vector repeat(const std::byte* from) {
    T word = 0;
    hwy::CopyBytes<kBytes>(from, &word);
    return hn::Set(kTag, word);
  }

  static HWY_INLINE Vector add_products(Vector a, Vector b, Vector sum) {
    if constexpr (kPairs) {
      return add_pair_products(a, b, sum);
    } else {
      return hn::MulAdd(a, b, sum);
    }
  }
};

// Writes the first `count` sums as elements `column` on of a result's row.
template <class A>
HWY_INLINE void write_sums(typename A::Vector sums, const ResultRows& result,
                           std::byte* row, int64_t column, int64_t count) {
  const auto store = [&](auto vector, auto tag) HWY_ATTR {
    auto* to = reinterpret_cast<hn::TFromD<decltype(tag)>*>(row) + column;
    count >= A::kSums ? hn::StoreU(vector, tag, to)
                      : hn::StoreN(vector, tag, to, count);
  };
  if constexpr (A::kPairs) {
    if (result.dtype == DType::kBFloat16) {
      return store(to_bfloat16(sums), kHalfBits);
    }
    sums = from_bfloat16(to_bfloat16(sums));
  }
  store(sums, A::kTag);
}

// Some rows of one panel. Its sums stay in registers through all the runs.
struct Tile {
  int64_t row, column;
  const std::byte* panel;
};

template <class A, size_t kBytes, int kRows, int kVectors>
HWY_INLINE void add_step(const std::byte* const (&rows)[kRows], int64_t at,
                         const std::byte* panel,
                         typename A::Vector (&sums)[kRows][kVectors]) {
  typename A::Vector right[kVectors];
#pragma GCC unroll 4
  for (int v = 0; v < kVectors; ++v) {
    right[v] = A::load(panel + v * kVectorBytes);
  }
#pragma GCC unroll 6
  for (int r = 0; r < kRows; ++r) {
    const auto left = A::template repeat<kBytes>(rows[r] + at);
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      sums[r][v] = A::add_products(left, right[v], sums[r][v]);
    }
  }
}

template <class A, int kRows, int kVectors>
void multiply_tile(const WordProduct& p, const Tile& tile, LinesAhead& ahead) {
  constexpr size_t kWord = sizeof(typename A::Sum);
  constexpr int64_t kStepBytes = kVectors * kVectorBytes;
  const auto carried = [&](int i) {
    return p.sums + (tile.row + i / kVectors) * p.sums_stride +
           tile.column * kWord + i % kVectors * kVectorBytes;
  };
  typename A::Vector sums[kRows][kVectors];
#pragma GCC unroll 24
  for (int i = 0; i < kRows * kVectors; ++i) {
    sums[i / kVectors][i % kVectors] =
        p.continues ? A::load(carried(i)) : hn::Zero(A::kTag);
  }
  const std::byte* rows[kRows];
#pragma GCC unroll 6
  for (int r = 0; r < kRows; ++r) {
    rows[r] = p.left + p.left_rows[tile.row + r];
  }
  const int64_t left_step = p.left_step;
  const std::byte* const* line = ahead.data();
  for (const PanelRun& run : p.runs) {
    const int64_t steps = run.depth / (A::kPairs ? 2 : 1);
    const std::byte* panel = tile.panel + run.step * kStepBytes;
    const std::byte* const end = panel + steps * kStepBytes;
    int64_t at = run.left;
    // One line in two steps is about what memory can deliver.
    for (const auto* last =
             line + std::min(ahead.data() + ahead.size() - line, steps / 2);
         line != last; ++line, at += 2 * left_step, panel += 2 * kStepBytes) {
      __builtin_prefetch(*line, 0, 2);
      add_step<A, kWord>(rows, at, panel, sums);
      add_step<A, kWord>(rows, at + left_step, panel + kStepBytes, sums);
    }
    for (; panel != end; at += left_step, panel += kStepBytes) {
      add_step<A, kWord>(rows, at, panel, sums);
    }
    if (A::kPairs && run.depth % 2 != 0) {
      add_step<A, kWord / 2>(rows, at, panel, sums);
    }
  }
  ahead = ahead.subspan(line - ahead.data());

  const ResultRows result = p.result;
  if (result.data == nullptr) {
#pragma GCC unroll 24
    for (int i = 0; i < kRows * kVectors; ++i) {
      hn::StoreU(sums[i / kVectors][i % kVectors], A::kTag,
                 reinterpret_cast<A::Sum*>(carried(i)));
    }
    return;
  }
  const int64_t column = tile.column;
  const int64_t last = p.columns - column - (kVectors - 1) * A::kSums;
#pragma GCC unroll 6
  for (int r = 0; r < kRows; ++r) {
    std::byte* row = result.data + result.offsets[tile.row + r];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      write_sums<A>(sums[r][v], result, row, column + v * A::kSums,
                    v + 1 < kVectors ? A::kSums : last);
    }
  }
}

template <class A, int... kIndex>
constexpr auto all_tiles(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array{
      multiply_tile<A, kIndex % kMaxRows + 1, kIndex / kMaxRows + 1>...};
}

// Each strip of rows sweeps across the panels. The last rows are shared out
// evenly, since a tile of one or two cannot keep the multipliers busy.
template <class A>
void multiply_strips(const WordProduct& p, LinesAhead ahead) {
  static constexpr auto kTiles =
      all_tiles<A>(std::make_integer_sequence<int, kMaxRows * kMaxVectors>());
  constexpr int64_t kWidth = kMaxVectors * A::kSums;
  const int64_t element = size_of(p.result.dtype);
  for (int64_t row = 0, rows = 0; row < p.rows; row += rows) {
    const int64_t left = p.rows - row;
    rows = left <= kMaxRows          ? left
           : left < 2 * kMaxRows - 2 ? (left + 1) / 2
                                     : kMaxRows;
    Tile tile{row, 0, p.right.data};
    for (; tile.column < p.columns;
         tile.column += kWidth, tile.panel += p.right.spacing) {
      const int64_t columns = std::min(kWidth, p.columns - tile.column);
      for (int64_t r = 0; p.result.data != nullptr && r < rows; ++r) {
        const std::byte* to =
            p.result.data + p.result.offsets[row + r] + tile.column * element;
        for (int64_t at = 0; at < columns * element; at += 64) {
          __builtin_prefetch(to + at, 1);
        }
      }
      kTiles[(columns - 1) / A::kSums * kMaxRows + rows - 1](p, tile, ahead);
    }
  }
}

template <class A>
void add_and_write(SumCopies sums, ResultRows result) {
  for (int64_t row = 0; row < sums.rows; ++row) {
    const std::byte* from = sums.data + row * sums.stride;
    std::byte* const to = result.data + result.offsets[row];
    for (int64_t column = 0; column < sums.columns;
         column += A::kSums, from += kVectorBytes) {
      auto total = A::load(from);
      for (int64_t copy = 1; copy < sums.count; ++copy) {
        total = hn::Add(total, A::load(from + copy * sums.spacing));
      }
      write_sums<A>(total, result, to, column, sums.columns - column);
    }
  }
}

using Pairs = Arithmetic<float, true>;

void multiply_words(DType dtype, const WordProduct& p, LinesAhead ahead) {
  (dtype == DType::kBFloat16  ? multiply_strips<Pairs>
   : dtype == DType::kFloat64 ? multiply_strips<Arithmetic<double>>
                              : multiply_strips<Arithmetic<float>>)(p, ahead);
}

void write_words(DType dtype, const SumCopies& sums, const ResultRows& result) {
  (dtype == DType::kBFloat16  ? add_and_write<Pairs>
   : dtype == DType::kFloat64 ? add_and_write<Arithmetic<double>>
                              : add_and_write<Arithmetic<float>>)(sums, result);
}

int64_t step_bytes() { return kMaxVectors * kVectorBytes; }

}  // namespace
}  // namespace tandem::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem::internal::cpu {

HWY_EXPORT(multiply_words);
HWY_EXPORT(write_words);
HWY_EXPORT(step_bytes);

Words::Words(DType dtype)
    : dtype(dtype),
      bytes(size_of(widened(dtype))),
      values(bytes / size_of(dtype)),
      width(HWY_DYNAMIC_DISPATCH(step_bytes)() / bytes) {}

void multiply(const Words& words, const WordProduct& product,
              LinesAhead ahead) {
  HWY_DYNAMIC_DISPATCH(multiply_words)(words.dtype, product, ahead);
}

void write_totals(const Words& words, const SumCopies& sums,
                  const ResultRows& result) {
  HWY_DYNAMIC_DISPATCH(write_words)(words.dtype, sums, result);
}

}  // namespace tandem::internal::cpu
#endif
