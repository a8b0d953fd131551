// The packing of words.h. Highway compiles this file once for each instruction
// set.
#include <algorithm>
#include <type_traits>
#include <utility>

#include "tensor/cpu/matmul/words.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/matmul/word_panels.cc"
#include "hwy/foreach_target.h"
#include "tensor/cpu/matmul/halves-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::internal::cpu::HWY_NAMESPACE {
namespace {

// Loads `count` values, which may be none or more than fit, and pads with
// zeros.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load(Tag tag, const hn::TFromD<Tag>* from,
                             int64_t count) {
  return count >= static_cast<int64_t>(hn::MaxLanes(tag))
             ? hn::LoadU(tag, from)
             : hn::LoadN(tag, from, std::max<int64_t>(count, 0));
}

// A *reader* loads one vector of values from a line whose elements are `From`.
template <class T>
struct PlainReader {
  using From = T;
  static constexpr hn::ScalableTag<T> kWord{};
  static constexpr int64_t kValues = 1;  // In a word.

  static HWY_INLINE auto read(const T* from, int64_t count) {
    return load(kWord, from, count);
  }
};

template <class T>
struct PairReader {
  using From = T;
  static constexpr Floats kWord{};
  static constexpr int64_t kValues = 2;

  static HWY_INLINE auto read(const T* from, int64_t count) {
    if constexpr (std::is_same_v<T, float>) {
      return to_bfloat16(load(kFloats, from, count),
                         load(kFloats, from + kLanes, count - kLanes));
    } else {
      return load(kAllHalves, from, count);
    }
  }
};

template <class Reader>
constexpr auto kWords = static_cast<int64_t>(hn::MaxLanes(Reader::kWord));

// A panel's first word, and the words from one step to the next.
template <class Reader>
HWY_INLINE auto place_panel(Panels panels, int64_t index, int64_t columns) {
  constexpr int64_t kCount = kWords<Reader>;
  const int64_t rest = columns - index * panels.width;
  return std::pair(reinterpret_cast<hn::TFromD<decltype(Reader::kWord)>*>(
                       panels.data + index * panels.spacing),
                   panels.narrows ? std::min(panels.width, (rest + kCount - 1) /
                                                               kCount * kCount)
                                  : panels.width);
}

// Writes `count` columns of one step, and at most one vector of values. If the
// depth ends with the `first` line, there is no `second`.
template <class Reader, class From, class Word>
HWY_INLINE void pack_step(const From* first, const From* second, int64_t count,
                          Word* to) {
  const auto lower = Reader::read(first, count);
  if constexpr (Reader::kValues == 1) {
    hn::StoreU(lower, Reader::kWord, to);
  } else {
    const auto upper =
        second != nullptr ? Reader::read(second, count) : hn::Zero(kAllHalves);
    auto* halves = reinterpret_cast<uint16_t*>(to);
    hn::StoreU(hn::InterleaveWholeLower(kAllHalves, lower, upper), kAllHalves,
               halves);
    if (count > kLanes) {
      hn::StoreU(hn::InterleaveWholeUpper(kAllHalves, lower, upper), kAllHalves,
                 halves + 2 * kLanes);
    }
  }
}

template <int64_t kCount, class From>
HWY_INLINE void prefetch(const From* from, int64_t bytes_ahead) {
  for (size_t at = 0; at < kCount * sizeof(From); at += 64) {
    __builtin_prefetch(reinterpret_cast<const std::byte*>(from) + bytes_ahead +
                       at);
  }
}

// It takes a few steps through all the panels, so that it reads each line in
// order and writes whole stretches of each panel.
template <class Reader>
HWY_FLATTEN void by_depth(MatrixLines lines, Panels panels) {
  using From = Reader::From;
  constexpr int64_t kValues = Reader::kValues, kLinesAtOnce = 8;
  constexpr int64_t kUnit = kValues * kWords<Reader>;
  const int64_t depth = std::ssize(lines.offsets), columns = lines.length;
  for (int64_t top = 0; top < depth; top += kLinesAtOnce) {
    const int64_t bottom = std::min(top + kLinesAtOnce, depth);
    for (int64_t index = 0, left = 0; left < columns;
         ++index, left += panels.width) {
      const auto [panel, stride] = place_panel<Reader>(panels, index, columns);
      const int64_t count = std::min(panels.width, columns - left);
      auto* to = panel + top / kValues * stride;
      for (int64_t k = top; k < bottom; k += kValues, to += stride) {
        const auto line = [&](int64_t number, int64_t column) {
          return reinterpret_cast<const From*>(lines.data +
                                               lines.offsets[number]) +
                 left + column;
        };
        const bool has_second = k + 1 < bottom;
        int64_t j = 0;
        if (kValues == 1 || has_second) {
          const From *first = line(k, 0), *second = line(k + kValues - 1, 0);
          const int64_t ahead =
              lines.offsets[std::min(k + kLinesAtOnce, depth - 1)] -
              lines.offsets[k];
          for (; j + kUnit <= count; j += kUnit) {
            prefetch<kUnit>(first + j, ahead);
            prefetch<kUnit>(second + j, ahead);
            pack_step<Reader>(first + j, second + j, kUnit, to + j);
          }
        }
        for (; j < count; j += kUnit) {
          pack_step<Reader>(line(k, j), has_second ? line(k + 1, j) : nullptr,
                            std::min(kUnit, count - j), to + j);
        }
      }
    }
  }
}

// Each round interleaves the two halves of the rows, as a riffle shuffle does.
template <class Tag, int64_t kCount>
HWY_INLINE void transpose(Tag tag, hn::Vec<Tag> (&rows)[kCount]) {
#pragma GCC unroll 4
  for (int64_t round = 1; round < kCount; round *= 2) {
    hn::Vec<Tag> next[kCount];
#pragma GCC unroll 8
    for (int64_t i = 0; i < kCount / 2; ++i) {
      next[2 * i] =
          hn::InterleaveWholeLower(tag, rows[i], rows[i + kCount / 2]);
      next[2 * i + 1] =
          hn::InterleaveWholeUpper(tag, rows[i], rows[i + kCount / 2]);
    }
#pragma GCC unroll 16
    for (int64_t i = 0; i < kCount; ++i) {
      rows[i] = next[i];
    }
  }
}

// Transposes `count` values of some lines, up to a square of words.
template <class Reader, class Word>
HWY_INLINE void pack_square(const std::byte* data, const int64_t* offsets,
                            int64_t lines, int64_t count, Word* to,
                            int64_t stride) {
  constexpr int64_t kCount = kWords<Reader>;
  hn::Vec<decltype(Reader::kWord)> square[kCount];
#pragma GCC unroll 16
  for (int64_t i = 0; i < kCount; ++i) {
    square[i] = hn::Zero(Reader::kWord);
    if (i < lines) {
      const auto* from =
          reinterpret_cast<const Reader::From*>(data + offsets[i]);
      square[i] = hn::BitCast(Reader::kWord, Reader::read(from, count));
    }
  }
  transpose(Reader::kWord, square);
#pragma GCC unroll 16
  for (int64_t i = 0; i < kCount; ++i) {
    if (i * Reader::kValues < count) {
      hn::StoreU(square[i], Reader::kWord, to + i * stride);
    }
  }
}

template <class Reader>
HWY_FLATTEN void by_columns(MatrixLines lines, Panels panels) {
  constexpr int64_t kCount = kWords<Reader>, kUnit = Reader::kValues * kCount;
  const int64_t columns = std::ssize(lines.offsets), depth = lines.length;
  for (int64_t column = 0; column < columns; column += kCount) {
    const auto [panel, stride] =
        place_panel<Reader>(panels, column / panels.width, columns);
    auto* to = panel + column % panels.width;
    const int64_t* offsets = &lines.offsets[column];
    const std::byte* from = lines.data;
    for (int64_t k = 0; k < depth; k += kUnit, to += kCount * stride,
                 from += kUnit * sizeof(typename Reader::From)) {
      if (column + kCount <= columns && k + kUnit <= depth) {
        pack_square<Reader>(from, offsets, kCount, kUnit, to, stride);
      } else {
        pack_square<Reader>(from, offsets, columns - column, depth - k, to,
                            stride);
      }
    }
  }
}

template <class Reader>
void pack_with(bool has_columns, const MatrixLines& from, Panels to) {
  has_columns ? by_columns<Reader>(from, to) : by_depth<Reader>(from, to);
}

void pack_words(DType dtype, bool has_columns, const MatrixLines& from,
                Panels to) {
  (dtype == DType::kFloat32   ? pack_with<PlainReader<float>>
   : dtype == DType::kFloat64 ? pack_with<PlainReader<double>>
   : from.dtype == DType::kFloat32
       ? pack_with<PairReader<float>>
       : pack_with<PairReader<uint16_t>>)(has_columns, from, to);
}

}  // namespace
}  // namespace tandem::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem::internal::cpu {

HWY_EXPORT(pack_words);

void pack_by_depth(const Words& words, const MatrixLines& from, Panels to) {
  HWY_DYNAMIC_DISPATCH(pack_words)(words.dtype, false, from, to);
}

void pack_by_columns(const Words& words, const MatrixLines& from, Panels to) {
  HWY_DYNAMIC_DISPATCH(pack_words)(words.dtype, true, from, to);
}

}  // namespace tandem::internal::cpu
#endif
