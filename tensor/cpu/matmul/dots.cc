// Highway compiles this file once for each instruction set.
#include <array>

#include "tensor/cpu/matmul/panel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/matmul/dots.cc"
#include "hwy/foreach_target.h"
#include "tensor/cpu/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::internal::cpu::HWY_NAMESPACE {
namespace {

template <int kFew, int kMany>
HWY_INLINE void dots(const DotProducts& p, int64_t first) {
  Vec sums[kMany][kFew];
#pragma GCC unroll 16
  for (int i = 0; i < kMany * kFew; ++i) {
    sums[i / kFew][i % kFew] = hn::Zero(kFloats);
  }
  const float* many = p.many.data + first * p.many.stride;
  const auto add = [&](int64_t k, auto load) HWY_ATTR {
#pragma GCC unroll 8
    for (int j = 0; j < kMany; ++j) {
      const Vec row = load(many + j * p.many.stride + k);
#pragma GCC unroll 4
      for (int i = 0; i < kFew; ++i) {
        sums[j][i] = hn::MulAdd(row, load(p.few.data + i * p.few.stride + k),
                                sums[j][i]);
      }
    }
  };
  int64_t k = 0;
  for (; k + kLanes <= p.depth; k += kLanes) {
    add(k, [](const float* from) HWY_ATTR { return hn::LoadU(kFloats, from); });
  }
  if (k < p.depth) {
    add(k, [&](const float* from)
               HWY_ATTR { return hn::LoadN(kFloats, from, p.depth - k); });
  }
#pragma GCC unroll 16
  for (int i = 0; i < kMany * kFew; ++i) {
    float& to =
        p.c[(first + i / kFew) * p.many.c_stride + i % kFew * p.few.c_stride];
    const float sum = hn::ReduceSum(kFloats, sums[i / kFew][i % kFew]);
    to = p.accumulate ? to + sum : sum;
  }
}

template <int kFew>
HWY_FLATTEN void all_dots(const DotProducts& p) {
  // As many as leave room in the registers.
  constexpr int kMany = kLanes == 16 || kFew <= 2 ? 4 : 2;
  int64_t j = 0;
  for (; j + kMany <= p.many.count; j += kMany) {
    dots<kFew, kMany>(p, j);
  }
  for (; j < p.many.count; ++j) {
    dots<kFew, 1>(p, j);
  }
}

void multiply_rows(const DotProducts& p) {
  static constexpr std::array kByRows{all_dots<1>, all_dots<2>, all_dots<3>,
                                      all_dots<4>};
  static_assert(kByRows.size() == kMaxFewRows);
  kByRows[p.few.count - 1](p);
}

}  // namespace
}  // namespace tandem::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem::internal::cpu {

HWY_EXPORT(multiply_rows);

void multiply(const DotProducts& products) {
  HWY_DYNAMIC_DISPATCH(multiply_rows)(products);
}

}  // namespace tandem::internal::cpu
#endif
