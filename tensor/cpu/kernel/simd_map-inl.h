// Turns a function of vectors into a `BlockFn`. Highway includes this file once
// for each instruction set, which the unusual guard allows.
#include <cstdint>
#include <type_traits>
#include <utility>

#include "tensor/cpu/kernel/block_ops.h"

#if defined(TANDEM_SIMD_MAP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TANDEM_SIMD_MAP_INL_H
#undef TANDEM_SIMD_MAP_INL_H
#else
#define TANDEM_SIMD_MAP_INL_H
#endif

#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::internal::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Loads and stores a vector of as many elements as `D` has lanes. Bools become
// masks. Only the last vector of a block is not `kWhole`, and nothing beyond
// the block is touched.
template <class D, bool kWhole>
struct Lanes {
  using Words = hn::RebindToUnsigned<D>;

  template <class T>
  HWY_INLINE auto load(const T* from) const {
    const hn::Rebind<T, D> d;
    return kWhole ? hn::LoadU(d, from) : hn::LoadN(d, from, count);
  }
  HWY_INLINE hn::Mask<D> load(const bool* from) const {
    const auto bytes = load(reinterpret_cast<const uint8_t*>(from));
    return hn::RebindMask(
        D(), hn::Ne(hn::PromoteTo(Words(), bytes), hn::Zero(Words())));
  }

  template <class T>
  HWY_INLINE void store(hn::Vec<hn::Rebind<T, D>> value, T* to) const {
    const hn::Rebind<T, D> d;
    kWhole ? hn::StoreU(value, d, to) : hn::StoreN(value, d, to, count);
  }
  HWY_INLINE void store(hn::Mask<D> mask, bool* to) const {
    const auto ones =
        hn::IfThenElseZero(hn::RebindMask(Words(), mask), hn::Set(Words(), 1));
    store(hn::TruncateTo(hn::Rebind<uint8_t, D>(), ones),
          reinterpret_cast<uint8_t*>(to));
  }

  int64_t count = 0;
};

template <class T>
struct Cursor {
  const T* at;
  int64_t step;  // Elements per loop iteration; 0 if the operand is uniform.
};

// The main loop is unrolled to `kRound` vectors per iteration.
template <class D, auto kF, int64_t kRound, class Out, class... In>
HWY_INLINE void map_cursors(int64_t count, Out* out, Cursor<In>... in) {
  constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(D()));
  constexpr Lanes<D, true> kWhole;
  for (; count >= kRound * kStep; count -= kRound * kStep) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < kRound * kStep; i += kStep) {
      kWhole.store(kF(kWhole.load(in.at + i)...), out + i);
    }
    out += kRound * kStep;
    ((in.at += in.step), ...);
  }
  int64_t i = 0;
  for (; kRound > 1 && i + kStep <= count; i += kStep) {
    kWhole.store(kF(kWhole.load(in.at + i)...), out + i);
  }
  if (i < count) {
    const Lanes<D, false> rest{count - i};
    rest.store(kF(rest.load(in.at + i)...), out + i);
  }
}

// `Map<D, Out(In...)>::block<f>` applies f to blocks with those types of
// element. A long f needs no unrolling, and may ask for a `kRound` of 1.
template <class D, class Signature>
struct Map;

template <class D, class Out, class... In>
struct Map<D, Out(In...)> {
  template <auto kF, int64_t kRound = 4>
  HWY_FLATTEN static void block(int64_t count, void* out, const void* a,
                                const void* b, const void* c,
                                unsigned uniform) {
    const void* const operands[] = {a, b, c};
    run<kF, kRound>(count, out, operands, uniform,
                    std::index_sequence_for<In...>{});
  }

 private:
  template <auto kF, int64_t kRound, size_t... kI>
  HWY_INLINE static void run(int64_t count, void* out,
                             const void* const* operands, unsigned uniform,
                             std::index_sequence<kI...> /*operands*/) {
    constexpr int64_t kElements = kRound * hn::MaxLanes(D());
    static_assert(kElements <= kUniformCopies);
    map_cursors<D, kF, kRound>(
        count, static_cast<Out*>(out),
        Cursor<In>{static_cast<const In*>(operands[kI]),
                   (uniform >> kI & 1) != 0 ? 0 : kElements}...);
  }
};

}  // namespace tandem::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
