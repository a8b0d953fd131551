// The max or min along a dimension, and its index, in one pass. Highway
// compiles this file once for each instruction set.
#include <algorithm>
#include <cmath>
#include <functional>
#include <type_traits>

#include "tensor/cpu/matmul/panel.h"
#include "tensor/cpu/parallel.h"
#include "tensor/cpu/routines.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/routines/extremum.cc"
#include "hwy/foreach_target.h"
#include "tensor/cpu/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::internal::cpu::HWY_NAMESPACE {
namespace {

// The search notes only which chunk has the best value, and then reads that one
// again to find its place.
constexpr int64_t kChunk = 1024;

template <bool kSmallest>
HWY_INLINE Vec better(Vec a, Vec b) {
  return kSmallest ? hn::Min(a, b) : hn::Max(a, b);
}

// Returns the index of the first match from `at` on, which must exist. At the
// end of the line, this and `search` step back to read whole vectors.
template <class Matches>
HWY_INLINE int64_t find(const float* line, int64_t at, int64_t size,
                        Matches matches) {
  for (;; at += kLanes) {
    at = std::min(at, size - kLanes);
    const intptr_t lane =
        hn::FindFirstTrue(kFloats, matches(hn::LoadU(kFloats, line + at)));
    if (lane >= 0 || at == size - kLanes) {
      return at + std::max<intptr_t>(lane, 0);
    }
  }
}

template <bool kSmallest>
HWY_INLINE int64_t search(const float* line, int64_t size) {
  float best = line[0];
  int64_t best_chunk = 0;
  for (int64_t chunk = 0; chunk < size; chunk += kChunk) {
    const int64_t end = std::min(chunk + kChunk, size);
    Vec lanes = hn::Set(kFloats, best);
    auto nan = hn::MaskFalse(kFloats);
    const auto take_two = [&](int64_t at) HWY_ATTR {
      const Vec a = hn::LoadU(kFloats, line + at);
      const Vec b = hn::LoadU(kFloats, line + at + kLanes);
      lanes = better<kSmallest>(lanes, better<kSmallest>(a, b));
      nan = hn::Or(nan, hn::IsEitherNaN(a, b));
    };
    int64_t at = chunk;
#pragma GCC unroll 2
    for (; at + 2 * kLanes <= end; at += 2 * kLanes) {
      take_two(at);
    }
    if (at < end) {
      take_two(end - 2 * kLanes);
    }
    if (!hn::AllFalse(kFloats, nan)) {
      return find(line, chunk, size,
                  [](Vec x) HWY_ATTR { return hn::IsNaN(x); });
    }
    const float found = kSmallest ? hn::ReduceMin(kFloats, lanes)
                                  : hn::ReduceMax(kFloats, lanes);
    if (found != best) {
      best = found;
      best_chunk = chunk;
    }
  }
  return find(line, best_chunk, size, [&](Vec x) HWY_ATTR {
    return hn::Eq(x, hn::Set(kFloats, best));
  });
}

// The position of the first NaN, or else of the first best value. The line
// fills at least two vectors.
HWY_FLATTEN int64_t search_line(const float* line, int64_t size,
                                bool smallest) {
  return smallest ? search<true>(line, size) : search<false>(line, size);
}

// The same for `count` lines that lie side by side, a vector of them at a time.
template <bool kSmallest, class T>
HWY_INLINE void search_beside(const T* lines, int64_t count, int64_t size,
                              int64_t stride, T* values, int64_t* places) {
  const hn::ScalableTag<T> tag;
  const hn::RebindToSigned<decltype(tag)> indices;
  using Index = hn::TFromD<decltype(indices)>;
  constexpr auto kCount = static_cast<int64_t>(hn::MaxLanes(tag));
  for (int64_t first = 0; first < count; first += kCount) {
    const int64_t lanes = std::min(kCount, count - first);
    auto best = hn::LoadN(tag, lines + first, lanes);
    auto place = hn::Zero(indices);
    for (int64_t i = 1; i < size; ++i) {
      const auto x = hn::LoadN(tag, lines + first + i * stride, lanes);
      const auto loses = kSmallest ? hn::Ge(x, best) : hn::Le(x, best);
      const auto stays = hn::Or(loses, hn::IsNaN(best));
      best = hn::IfThenElse(stays, best, x);
      place = hn::IfThenElse(hn::RebindMask(indices, stays), place,
                             hn::Set(indices, static_cast<Index>(i)));
    }
    Index found[kCount];
    hn::StoreU(place, indices, found);
    std::copy_n(found, lanes, places + first);
    hn::StoreN(best, tag, values + first, lanes);
  }
}

template <class T>
HWY_FLATTEN void search_lines(const T* lines, int64_t count, int64_t size,
                              int64_t stride, bool smallest, T* values,
                              int64_t* places) {
  smallest ? search_beside<true>(lines, count, size, stride, values, places)
           : search_beside<false>(lines, count, size, stride, values, places);
}

}  // namespace
}  // namespace tandem::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem::internal::cpu {
namespace {

HWY_EXPORT(search_line);

// Shorter lines are searched faster by a plain loop.
constexpr int64_t kMinVectorLine = 2 * kMaxLanes;

// As in PyTorch, the first of equal values wins, and so does the first NaN.
template <class T, class NoBetter>
class Extremum final : public Executable {
 public:
  explicit Extremum(const OpSpec& spec) : input_(spec.inputs[0].layout) {}

  void run(std::span<void* const> operands) const override {
    const int64_t size = input_.shape[1];
    const int64_t inner = input_.shape[2];
    const int64_t lines = input_.shape[0] * inner;
    const int parts = count_parts(lines, lines * size * 2);
    for_each_part(parts, lines, [&](int, int64_t begin, int64_t end) {
      for (int64_t n = begin; n < end; ++n) {
        const T* line = static_cast<const T*>(operands[0]) +
                        n / inner * input_.strides[0] +
                        n % inner * input_.strides[2];
        const int64_t place = find(line, size);
        static_cast<T*>(operands[1])[n] = line[place];
        static_cast<int64_t*>(operands[2])[n] = place;
      }
    });
  }

 private:
  int64_t find(const T* line, int64_t size) const {
    if (input_.strides[1] == 0) {
      return 0;
    }
    if constexpr (std::is_same_v<T, float>) {
      if (size >= kMinVectorLine) {
        return HWY_DYNAMIC_DISPATCH(search_line)(
            line, size, std::is_same_v<NoBetter, std::greater_equal<>>);
      }
    }
    T best = line[0];
    int64_t place = 0;
    for (int64_t i = 1; i < size; ++i) {
      if (const T value = line[i]; !NoBetter()(value, best)) {
        if (std::isnan(best)) {
          break;
        }
        best = value;
        place = i;
      }
    }
    return place;
  }

  Layout input_;
};

// For floating-point lines that are strided, and lie side by side.
template <class T>
class StridedExtremum final : public Executable {
 public:
  StridedExtremum(const Layout& input, bool smallest)
      : input_(input), smallest_(smallest) {}

  void run(std::span<void* const> operands) const override {
    const int64_t size = input_.shape[1], inner = input_.shape[2];
    const int64_t across = divide_up(inner, kMaxLanes);
    const int64_t bundles = input_.shape[0] * across;
    const int parts = count_parts(bundles, 2 * numel(input_.shape));
    for_each_part(parts, bundles, [&](int, int64_t begin, int64_t end) {
      for (int64_t bundle = begin; bundle < end; ++bundle) {
        const int64_t outer = bundle / across,
                      first = bundle % across * kMaxLanes;
        HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(search_lines<T>)(
            static_cast<const T*>(operands[0]) + outer * input_.strides[0] +
                first,
            std::min(kMaxLanes, inner - first), size, input_.strides[1],
            smallest_, static_cast<T*>(operands[1]) + outer * inner + first,
            static_cast<int64_t*>(operands[2]) + outer * inner + first);
      }
    });
  }

 private:
  Layout input_;
  bool smallest_;
};

// Declines the rest. The composite op is faster there than a loop over each
// line, since its kernels work on many lines at once.
std::unique_ptr<Executable> prepare_strided(const OpSpec& spec) {
  Layout input = spec.inputs[0].layout;
  if (input.shape[2] == 1) {
    std::swap(input.shape[0], input.shape[2]);
    std::swap(input.strides[0], input.strides[2]);
  }
  const bool smallest = spec.attributes.as<ExtremumAttributes>().smallest != 0;
  if (input.strides[2] != 1 || input.shape[1] > INT32_MAX) {
    return nullptr;
  }
  if (spec.dtype == DType::kFloat32) {
    return std::make_unique<StridedExtremum<float>>(input, smallest);
  }
  return spec.dtype == DType::kFloat64
             ? std::make_unique<StridedExtremum<double>>(input, smallest)
             : nullptr;
}

}  // namespace

std::unique_ptr<Executable> prepare_extremum(const OpSpec& spec) {
  if (spec.inputs[0].layout.strides[1] > 1) {
    return prepare_strided(spec);
  }
  return visit_dtype(spec.dtype, [&](auto zero) -> std::unique_ptr<Executable> {
    using T = decltype(zero);
    if (spec.attributes.as<ExtremumAttributes>().smallest != 0) {
      return std::make_unique<Extremum<T, std::greater_equal<>>>(spec);
    }
    return std::make_unique<Extremum<T, std::less_equal<>>>(spec);
  });
}

}  // namespace tandem::internal::cpu
#endif
