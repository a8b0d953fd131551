// Highway compiles this file once for each instruction set.
#include "tensor/cpu/routines/attention_tiles.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tensor/ir/random_bits.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/routines/attention_tiles.cc"
#include "hwy/foreach_target.h"
#include "tensor/cpu/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::internal::cpu::HWY_NAMESPACE {
namespace {

// One exp is a long chain of steps, so those of several rows are interleaved.
constexpr int kRowsAtOnce = kLanes == 16 ? 4 : 3;

HWY_INLINE Vec splat(float value) { return hn::Set(kFloats, value); }
HWY_INLINE Vec load(const float* from) { return hn::LoadU(kFloats, from); }
HWY_INLINE void store(Vec value, float* to) { hn::StoreU(value, kFloats, to); }

// exp(x) for x <= 0, as 2^n 2^f with a whole n and |f| <= 1/2. Powers too small
// to count beside exp(0) become 0, which keeps subnormal numbers out of the
// products that follow.
template <int kCount>
HWY_INLINE void exponentiate(Vec (&x)[kCount]) {
  // A minimax fit of 2^f, from the highest power. Its relative error is 1e-7.
  constexpr float kSeries[] = {0.00132647272, 0.00967151281, 0.0555073374,
                               0.240222421,   0.693146978,   1};
  // Adding this rounds to n, and leaves the exponent of 2^n in the low bits.
  const Vec shifter = splat(0x1.8p23F + 127);
  const Vec log2e = splat(std::numbers::log2e_v<float>);
  const hn::RebindToUnsigned<Floats> words;
  Vec fraction[kCount];
  Vec series[kCount];
  hn::Mask<Floats> negligible[kCount];
#pragma GCC unroll 4
  for (int i = 0; i < kCount; ++i) {
    negligible[i] = hn::Lt(x[i], splat(-60));
    const Vec shifted = hn::MulAdd(x[i], log2e, shifter);
    fraction[i] = hn::MulAdd(x[i], log2e, hn::Sub(shifter, shifted));
    x[i] = hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(words, shifted)));
    series[i] = splat(kSeries[0]);
  }
#pragma GCC unroll 5
  for (int term = 1; term < 6; ++term) {
#pragma GCC unroll 4
    for (int i = 0; i < kCount; ++i) {
      series[i] = hn::MulAdd(series[i], fraction[i], splat(kSeries[term]));
    }
  }
#pragma GCC unroll 4
  for (int i = 0; i < kCount; ++i) {
    x[i] = hn::IfThenZeroElse(negligible[i], hn::Mul(series[i], x[i]));
  }
}

// Calls use(offset, exp(score - peak)) for kCount rows from offset `at` on, and
// returns the sum of those powers.
template <int kCount, class Use>
HWY_INLINE Vec use_powers(const float* scores, int64_t at, Vec peak, Use use) {
  Vec powers[kCount];
#pragma GCC unroll 4
  for (int i = 0; i < kCount; ++i) {
    powers[i] = hn::Sub(load(scores + at + i * kQueryBlock), peak);
  }
  exponentiate(powers);
  Vec total = powers[0];
#pragma GCC unroll 4
  for (int i = 0; i < kCount; ++i) {
    use(at + i * kQueryBlock, powers[i]);
    total = i > 0 ? hn::Add(total, powers[i]) : total;
  }
  return total;
}

// Calls `use_powers` on all `keys` rows of one vector of columns.
template <class Use>
HWY_INLINE Vec for_each_power(const float* scores, int64_t column, int64_t keys,
                              Vec peak, Use use) {
  Vec total = hn::Zero(kFloats);
  const int64_t end = keys * kQueryBlock;
  constexpr int64_t kStep = kRowsAtOnce * kQueryBlock;
  int64_t row = 0;
  for (; row + kStep <= end; row += kStep) {
    total = hn::Add(total,
                    use_powers<kRowsAtOnce>(scores, row + column, peak, use));
  }
  for (; row < end; row += kQueryBlock) {
    total = hn::Add(total, use_powers<1>(scores, row + column, peak, use));
  }
  return total;
}

HWY_INLINE Vec largest(const float* scores, int64_t keys, Vec peak) {
  const auto row = [&](int64_t key)
                       HWY_ATTR { return load(scores + key * kQueryBlock); };
  int64_t key = 0;
  for (; key + 4 <= keys; key += 4) {
    peak = hn::Max(peak, hn::Max(hn::Max(row(key), row(key + 1)),
                                 hn::Max(row(key + 2), row(key + 3))));
  }
  for (; key < keys; ++key) {
    peak = hn::Max(peak, row(key));
  }
  return peak;
}

HWY_FLATTEN void extend(Tile tile, RunningSoftmax running, float* scores) {
  for (int64_t c = tile.begin; c < tile.end; c += kLanes) {
    const Vec old_peak = load(running.peaks + c);
    const Vec peak = largest(scores + c, tile.keys, old_peak);
    Vec shrink[] = {hn::Sub(old_peak, peak)};
    exponentiate(shrink);
    const Vec total = for_each_power(
        scores, c, tile.keys, peak,
        [&](int64_t at, Vec power) HWY_ATTR { store(power, scores + at); });
    store(peak, running.peaks + c);
    store(hn::MulAdd(load(running.totals + c), shrink[0], total),
          running.totals + c);
#pragma GCC unroll 4
    for (int64_t row = 0; row < running.rows; ++row) {
      float* sum = running.sums + row * kQueryBlock + c;
      store(hn::Mul(load(sum), shrink[0]), sum);
    }
  }
}

HWY_FLATTEN void differentiate(Tile tile, FinishedSoftmax softmax,
                               float* scores, float* slopes) {
  for (int64_t c = tile.begin; c < tile.end; c += kLanes) {
    const Vec share = load(softmax.shares + c);
    const Vec scale = splat(softmax.scale);
    const Vec offset = load(softmax.offsets + c);
    for_each_power(scores, c, tile.keys, load(softmax.peaks + c),
                   [&](int64_t at, Vec power) HWY_ATTR {
                     power = hn::Mul(power, share);
                     store(power, scores + at);
                     const Vec slope = hn::Sub(load(slopes + at), offset);
                     store(hn::Mul(power, hn::Mul(slope, scale)), slopes + at);
                   });
  }
}

void times(Tile tile, float factor, float* scores) {
  for (int64_t row = 0; row < tile.keys * kQueryBlock; row += kQueryBlock) {
    for (int64_t at = row + tile.begin; at < row + tile.end; at += kLanes) {
      store(hn::Mul(load(scores + at), splat(factor)), scores + at);
    }
  }
}

void add(Tile tile, TileBias bias, float* scores) {
  for (int64_t key = 0; key < tile.keys; ++key, scores += kQueryBlock) {
    const float* row = bias.data + key * bias.key_stride;
    for (int64_t c = tile.begin; c < tile.end; c += kLanes) {
      const Vec term = bias.same_for_all_queries ? splat(*row)
                       : c + kLanes <= bias.queries
                           ? load(row + c)
                           : hn::LoadN(kFloats, row + c, bias.queries - c);
      store(hn::Add(load(scores + c), term), scores + c);
    }
  }
}

void hide(Tile tile, float* scores) {
  for (int64_t key = 1; key < tile.keys; ++key) {
    float* row = scores + key * kQueryBlock + tile.begin;
    for (int64_t c = 0; c < key; c += kLanes) {
      const auto earlier = hn::FirstN(kFloats, std::min(key - c, kLanes));
      store(hn::IfThenElse(earlier, splat(-INFINITY), load(row + c)), row + c);
    }
  }
}

// Draws the same numbers as kUniform would for the whole matrix of scores.
HWY_FLATTEN void draw(Tile tile, TileDraws draws, float* kept) {
  const auto least =
      static_cast<int32_t>(std::ceil(draws.probability * 0x1p24));
  for (int64_t key = 0; key < tile.keys; ++key, kept += kQueryBlock) {
#pragma omp simd
    for (int64_t c = tile.begin; c < tile.end; ++c) {
      const uint64_t bits =
          random_bits(draws.key, draws.counter + key + c * draws.query_stride);
      kept[c] = static_cast<int32_t>(bits >> 40) >= least ? 1.0F : 0.0F;
    }
  }
}

void keep(Tile tile, const float* kept, float* values) {
  for (int64_t row = 0; row < tile.keys * kQueryBlock; row += kQueryBlock) {
    for (int64_t at = row + tile.begin; at < row + tile.end; at += kLanes) {
      store(hn::Mul(load(values + at), load(kept + at)), values + at);
    }
  }
}

void scale(Rows from, const float* factors, int64_t rows, int64_t columns,
           Rows to) {
  for (int64_t i = 0; i < rows; ++i) {
    const float* in = from.data + i * from.stride;
    float* out = to.data + i * to.stride;
    const Vec factor = splat(factors[i]);
    int64_t c = 0;
    for (; c + kLanes <= columns; c += kLanes) {
      store(hn::Mul(load(in + c), factor), out + c);
    }
    if (const int64_t rest = columns - c; rest > 0) {
      hn::StoreN(hn::Mul(hn::LoadN(kFloats, in + c, rest), factor), kFloats,
                 out + c, rest);
    }
  }
}

void dot(Rows a, Rows b, int64_t rows, int64_t columns, float* dots) {
  for (int64_t i = 0; i < rows; ++i) {
    const float* x = a.data + i * a.stride;
    const float* y = b.data + i * b.stride;
    Vec sum = hn::Zero(kFloats);
    int64_t c = 0;
    for (; c + kLanes <= columns; c += kLanes) {
      sum = hn::MulAdd(load(x + c), load(y + c), sum);
    }
    if (const int64_t rest = columns - c; rest > 0) {
      sum = hn::MulAdd(hn::LoadN(kFloats, x + c, rest),
                       hn::LoadN(kFloats, y + c, rest), sum);
    }
    dots[i] = hn::ReduceSum(kFloats, sum);
  }
}

int64_t round_up(int64_t floats) {
  return (floats + kLanes - 1) / kLanes * kLanes;
}

}  // namespace
}  // namespace tandem::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem::internal::cpu {

HWY_EXPORT(round_up);
HWY_EXPORT(times);
HWY_EXPORT(add);
HWY_EXPORT(hide);
HWY_EXPORT(draw);
HWY_EXPORT(keep);
HWY_EXPORT(extend);
HWY_EXPORT(differentiate);
HWY_EXPORT(scale);
HWY_EXPORT(dot);

int64_t whole_vectors(int64_t floats) {
  return HWY_DYNAMIC_DISPATCH(round_up)(floats);
}

void scale_tile(const Tile& tile, float factor, float* scores) {
  if (factor != 1) {
    HWY_DYNAMIC_DISPATCH(times)(tile, factor, scores);
  }
}

void add_bias(const Tile& tile, const TileBias& bias, float* scores) {
  HWY_DYNAMIC_DISPATCH(add)(tile, bias, scores);
}

void hide_later_keys(const Tile& tile, float* scores) {
  HWY_DYNAMIC_DISPATCH(hide)(tile, scores);
}

void draw_kept(const Tile& tile, const TileDraws& draws, float* kept) {
  HWY_DYNAMIC_DISPATCH(draw)(tile, draws, kept);
}

void keep_only(const Tile& tile, const float* kept, float* values) {
  HWY_DYNAMIC_DISPATCH(keep)(tile, kept, values);
}

void extend_softmax(const Tile& tile, const RunningSoftmax& running,
                    float* scores) {
  HWY_DYNAMIC_DISPATCH(extend)(tile, running, scores);
}

void differentiate_softmax(const Tile& tile, const FinishedSoftmax& softmax,
                           float* scores, float* slopes) {
  HWY_DYNAMIC_DISPATCH(differentiate)(tile, softmax, scores, slopes);
}

void scale_rows(Rows from, const float* factors, int64_t rows, int64_t columns,
                Rows to) {
  HWY_DYNAMIC_DISPATCH(scale)(from, factors, rows, columns, to);
}

void dot_rows(Rows a, Rows b, int64_t rows, int64_t columns, float* dots) {
  HWY_DYNAMIC_DISPATCH(dot)(a, b, rows, columns, dots);
}

}  // namespace tandem::internal::cpu
#endif
