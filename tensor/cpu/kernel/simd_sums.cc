// Highway compiles this file once for each instruction set.
#include "tensor/cpu/kernel/simd_sums.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/kernel/simd_sums.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::internal::cpu {
namespace HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Doubles = hn::ScalableTag<double>;
using Floats = hn::Rebind<float, Doubles>;
using Vec = hn::Vec<Doubles>;

constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(Doubles()));

// The first `count` lanes, and zeros in the rest.
HWY_INLINE Vec widen(const float* values, int64_t count) {
  return hn::PromoteTo(Doubles(), count == kLanes
                                      ? hn::LoadU(Floats(), values)
                                      : hn::LoadN(Floats(), values, count));
}

// The sum of `count` vectors, `step` apart. Four running sums hide the latency
// of an addition.
HWY_INLINE Vec total(const float* values, int64_t count, int64_t step,
                     int64_t lanes) {
  Vec a = hn::Zero(Doubles());
  Vec b = a;
  Vec c = a;
  Vec d = a;
  for (; count >= 4; count -= 4, values += 4 * step) {
    a = hn::Add(a, widen(values, lanes));
    b = hn::Add(b, widen(values + step, lanes));
    c = hn::Add(c, widen(values + 2 * step, lanes));
    d = hn::Add(d, widen(values + 3 * step, lanes));
  }
  for (; count > 0; --count, values += step) {
    a = hn::Add(a, widen(values, lanes));
  }
  return hn::Add(hn::Add(a, b), hn::Add(c, d));
}

void sum_rows(const float* values, int64_t rows, int64_t columns, double* sums,
              int64_t stride) {
  if (stride == 0) {
    columns *= rows;
    rows = 1;
  }
  const int64_t rest = columns % kLanes;
  for (int64_t row = 0; row < rows; ++row, values += columns) {
    const Vec sum = hn::Add(total(values, columns / kLanes, kLanes, kLanes),
                            widen(values + columns - rest, rest));
    sums[row * stride] += hn::ReduceSum(Doubles(), sum);
  }
}

void sum_columns(const float* values, int64_t rows, int64_t columns,
                 double* sums, int64_t stride) {
  const int64_t together = stride == 0 ? rows : 1;
  for (int64_t row = 0; row < rows; row += together) {
    const float* from = values + row * columns;
    double* to = sums + row * stride;
    int64_t i = 0;
    for (; i + kLanes <= columns; i += kLanes) {
      const Vec sum = together == 1
                          ? widen(from + i, kLanes)
                          : total(from + i, together, columns, kLanes);
      hn::StoreU(hn::Add(hn::LoadU(Doubles(), to + i), sum), Doubles(), to + i);
    }
    if (const int64_t rest = columns - i; rest > 0) {
      const Vec sum = total(from + i, together, columns, rest);
      hn::StoreN(hn::Add(hn::LoadN(Doubles(), to + i, rest), sum), Doubles(),
                 to + i, rest);
    }
  }
}

}  // namespace
}  // namespace HWY_NAMESPACE
}  // namespace tandem::internal::cpu
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem::internal::cpu {

HWY_EXPORT(sum_rows);
HWY_EXPORT(sum_columns);

void simd_sum_rows(const float* values, int64_t rows, int64_t columns,
                   double* sums, int64_t stride) {
  HWY_DYNAMIC_DISPATCH(sum_rows)(values, rows, columns, sums, stride);
}

void simd_sum_columns(const float* values, int64_t rows, int64_t columns,
                      double* sums, int64_t stride) {
  HWY_DYNAMIC_DISPATCH(sum_columns)(values, rows, columns, sums, stride);
}

}  // namespace tandem::internal::cpu
#endif
