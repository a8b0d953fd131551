// Highway compiles this file once for each instruction set.
#include <cstring>

#include "tensor/cpu/kernel/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/kernel/simd_fills.cc"
// clang-format off
#include "hwy/foreach_target.h"  // Must come before highway.h.
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tandem::internal::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

void spread(const void* from, int64_t stride, int64_t rows, int64_t columns,
            void* to) {
  const hn::ScalableTag<float> d;
  constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(d));
  auto* row = static_cast<float*>(to);
  for (int64_t r = 0; r < rows; ++r, row += columns) {
    float value = 0;
    std::memcpy(&value, static_cast<const float*>(from) + r * stride,
                sizeof value);
    const auto copies = hn::Set(d, value);
#pragma GCC unroll 4
    for (int64_t i = 0; i < columns; i += kLanes) {
      hn::StoreU(copies, d, row + i);
    }
  }
}

void enumerate(int64_t first, int64_t row_stride, int64_t column_stride,
               int64_t rows, int64_t columns, int64_t* to) {
  const hn::ScalableTag<int64_t> d;
  constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(d));
  const auto ramp = hn::Mul(hn::Iota(d, 0), hn::Set(d, column_stride));
  const auto step = hn::Set(d, kLanes * column_stride);
  for (int64_t r = 0; r < rows; ++r, to += columns) {
    auto offsets = hn::Add(ramp, hn::Set(d, first + r * row_stride));
    for (int64_t i = 0; i < columns; i += kLanes) {
      hn::StoreU(offsets, d, to + i);
      offsets = hn::Add(offsets, step);
    }
  }
}

}  // namespace
}  // namespace tandem::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem::internal::cpu {

HWY_EXPORT(spread);
HWY_EXPORT(enumerate);

void simd_spread(const void* from, int64_t stride, int64_t rows,
                 int64_t columns, void* to) {
  HWY_DYNAMIC_DISPATCH(spread)(from, stride, rows, columns, to);
}

void simd_enumerate(int64_t first, int64_t row_stride, int64_t column_stride,
                    int64_t rows, int64_t columns, int64_t* to) {
  HWY_DYNAMIC_DISPATCH(enumerate)(first, row_stride, column_stride, rows,
                                  columns, to);
}

}  // namespace tandem::internal::cpu
#endif
