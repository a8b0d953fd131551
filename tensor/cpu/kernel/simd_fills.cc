// Fills blocks: with a constant, with indices, or with random_bits.h's draws.
#include <algorithm>
#include <cstring>
#include <numbers>

#include "tensor/cpu/kernel/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/kernel/simd_fills.cc"
// clang-format off
#include "hwy/foreach_target.h"  // Must come before highway.h.
#include "hwy/highway.h"
#include "hwy/contrib/math/math-inl.h"
#include "tensor/cpu/kernel/simd_map-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tandem::internal::cpu::HWY_NAMESPACE {
namespace {

using Longs = hn::ScalableTag<uint64_t>;
using Floats = hn::ScalableTag<float>;
using Words = hn::RebindToUnsigned<Floats>;
using Bits = hn::Vec<Longs>;
using Bits32 = hn::Vec<Words>;
using Vec = hn::Vec<Floats>;

constexpr Floats kFloats;
constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(kFloats));

HWY_INLINE Vec splat(float value) { return hn::Set(kFloats, value); }

template <int kShift>
Bits stir(Bits z) {
  return hn::Xor(z, hn::ShiftRight<kShift>(z));
}

Bits random_bits(Bits key, Bits counter) {
  const Longs d;
  Bits z = hn::Add(key, hn::Mul(hn::Add(counter, hn::Set(d, 1)),
                                hn::Set(d, 0x9e3779b97f4a7c15)));
  z = hn::Mul(stir<30>(z), hn::Set(d, 0xbf58476d1ce4e5b9));
  z = hn::Mul(stir<27>(z), hn::Set(d, 0x94d049bb133111eb));
  return stir<31>(z);
}

Vec to_uniform(Bits32 high, Bits32 /*low*/) {
  const auto digits =
      hn::BitCast(hn::RebindToSigned<Floats>(), hn::ShiftRight<8>(high));
  return hn::Mul(hn::ConvertTo(kFloats, digits), splat(0x1p-24F));
}

Vec fraction(Bits32 x) {
  return hn::Mul(hn::ConvertTo(kFloats, x), splat(0x1p-32F));
}

// Box-Muller. `high + 1` saturates, since UINT32_MAX rounds to 1.0 either way.
Vec to_normal(Bits32 high, Bits32 low) {
  const Vec radius =
      fraction(hn::Max(high, hn::Add(high, hn::Set(Words(), 1))));
  const Vec angle =
      hn::Mul(splat(2 * std::numbers::pi_v<float>), fraction(low));
  return hn::Mul(hn::Sqrt(hn::Abs(hn::Mul(splat(2), hn::Log(kFloats, radius)))),
                 hn::Cos(kFloats, angle));
}

// A vector holds twice as many floats as 64-bit hashes, so hashes are buffered.
template <Vec (*kTransform)(Bits32, Bits32)>
HWY_FLATTEN void draw(int64_t count, void* out, const void* keys,
                      const void* counters, const void* /*c*/,
                      unsigned uniform) {
  constexpr int64_t kPiece = 128;
  uint64_t bits[kPiece] = {};
  for (int64_t done = 0; done < count; done += kPiece) {
    const int64_t size = std::min(kPiece, count - done);
    Map<Longs, uint64_t(uint64_t, uint64_t)>::block<random_bits, 1>(
        size, bits,
        static_cast<const uint64_t*>(keys) + ((uniform & 1) != 0 ? 0 : done),
        static_cast<const uint64_t*>(counters) +
            ((uniform & 2) != 0 ? 0 : done),
        nullptr, uniform);
    for (int64_t i = 0; i < size; i += kLanes) {
      const Bits32 a = hn::BitCast(Words(), hn::LoadU(Longs(), bits + i));
      const Bits32 b =
          hn::BitCast(Words(), hn::LoadU(Longs(), bits + i + kLanes / 2));
      const Vec drawn = kTransform(hn::ConcatOdd(Words(), b, a),
                                   hn::ConcatEven(Words(), b, a));
      float* to = static_cast<float*>(out) + done + i;
      i + kLanes <= size ? hn::StoreU(drawn, kFloats, to)
                         : hn::StoreN(drawn, kFloats, to, size - i);
    }
  }
}

BlockFn find_draw(Op op) {
  return op == Op::kUniform  ? draw<to_uniform>
         : op == Op::kNormal ? draw<to_normal>
                             : nullptr;
}

void spread(const void* from, int64_t stride, int64_t rows, int64_t columns,
            void* to) {
  const hn::ScalableTag<float> d;
  constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(d));
  auto* row = static_cast<float*>(to);
  const auto copies_for = [&](int64_t r) HWY_ATTR {
    float value = 0;
    std::memcpy(&value, static_cast<const float*>(from) + r * stride,
                sizeof value);
    return hn::Set(d, value);
  };
  if (columns <= kLanes) {  // A short row needs no loop of its own.
#pragma GCC unroll 4
    for (int64_t r = 0; r < rows; ++r, row += columns) {
      hn::StoreU(copies_for(r), d, row);
    }
    return;
  }
  for (int64_t r = 0; r < rows; ++r, row += columns) {
    const auto copies = copies_for(r);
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

HWY_EXPORT(find_draw);

BlockFn find_simd_draw(Op op) { return HWY_DYNAMIC_DISPATCH(find_draw)(op); }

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
