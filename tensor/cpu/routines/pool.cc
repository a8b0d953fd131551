// Max pooling, vectorized along channels. Highway compiles this file once for
// each instruction set.
#include <algorithm>
#include <type_traits>
#include <vector>

#include "tensor/cpu/parallel.h"
#include "tensor/cpu/routines.h"
#include "tensor/cpu/sliding.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/routines/pool.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::internal::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
class Pool final : public Executable {
 public:
  explicit Pool(const OpSpec& spec)
      : selects_(spec.op == Op::kPoolSelect),
        s_(spec.attributes.as<Window>(), spec.inputs[1].layout.shape,
           (selects_ ? spec.output() : spec.inputs[0]).layout.shape) {}

  void run(std::span<void* const> operands) const override {
    const auto* values = static_cast<const T*>(operands[0]);
    const auto* images = static_cast<const T*>(operands[1]);
    auto* out = static_cast<T*>(operands[2]);
    const int64_t large = s_.pixels() * s_.channels;
    const int64_t small = s_.out_pixels() * s_.channels;
    const int parts = count_parts(s_.batch, s_.batch * large * 2);
    for_each_part(parts, s_.batch, [&](int, int64_t begin, int64_t end) {
      for (int64_t n = begin; n < end; ++n) {
        if (selects_) {
          select(values + n * large, images + n * large, out + n * small);
        } else if constexpr (std::is_floating_point_v<T>) {
          scatter(values + n * small, images + n * large, out + n * large);
        }
      }
    });
  }

 private:
  using Tag = hn::ScalableTag<T>;
  static constexpr int64_t kAhead = 2048;
  using Offsets = std::vector<int64_t>;

  // Calls visit(pooled, channel, count, taps) for each run of `count` channels
  // of each window. `pooled` and `taps` are offsets of pixels.
  template <class Visit>
  HWY_INLINE void for_each_window(Visit visit) const {
    const auto lanes = static_cast<int64_t>(hn::Lanes(Tag()));
    Offsets taps;
    int64_t pooled = 0;
    for (int64_t y = 0; y < s_.out_size.height; ++y) {
      for (int64_t x = 0; x < s_.out_size.width; ++x, pooled += s_.channels) {
        taps.clear();
        s_.for_each_tap(y, x, [&](int64_t, int64_t pixel) {
          taps.push_back(pixel * s_.channels);
        });
        for (int64_t c = 0; c < s_.channels; c += lanes) {
          // A constant count lets the compiler drop the lane masks.
          if (c + lanes <= s_.channels) {
            visit(pooled, c, lanes, taps);
          } else {
            visit(pooled, c, s_.channels - c, taps);
          }
        }
      }
    }
  }

  // Prefetches by hand: windows are visited in memory order, but too slowly for
  // the hardware prefetcher to notice.
  static HWY_INLINE auto load(const T* from, size_t count) {
    __builtin_prefetch(from + kAhead);
    return count == hn::Lanes(Tag()) ? hn::LoadU(Tag(), from)
                                     : hn::LoadN(Tag(), from, count);
  }
  static HWY_INLINE void store(hn::Vec<Tag> value, T* to, size_t count) {
    __builtin_prefetch(to + kAhead);
    count == hn::Lanes(Tag()) ? hn::StoreU(value, Tag(), to)
                              : hn::StoreN(value, Tag(), to, count);
  }

  // As in PyTorch, the first of equal values wins, and so does a NaN.
  static HWY_INLINE auto beats(hn::Vec<Tag> value, hn::Vec<Tag> best) {
    if constexpr (std::is_floating_point_v<T>) {
      return hn::Or(hn::Gt(value, best), hn::IsNaN(value));
    } else {
      return hn::Gt(value, best);
    }
  }

  HWY_FLATTEN void select(const T* values, const T* image, T* out) const {
    for_each_window([&](int64_t pooled, int64_t c, size_t count,
                        const Offsets& taps) HWY_ATTR {
      auto best = load(image + taps[0] + c, count);
      auto chosen = load(values + taps[0] + c, count);
      for (size_t t = 1; t < taps.size(); ++t) {
        const auto value = load(image + taps[t] + c, count);
        const auto wins = beats(value, best);
        best = hn::IfThenElse(wins, value, best);
        chosen =
            hn::IfThenElse(wins, load(values + taps[t] + c, count), chosen);
      }
      store(chosen, out + pooled + c, count);
    });
  }

  // Only gradients are scattered, so T is floating, and can hold a tap number.
  HWY_FLATTEN void scatter(const T* values, const T* image, T* out) const {
    // If each pixel is in exactly one window, there is nothing to add to.
    const Window& w = s_.window;
    const bool tiled = w.stride == w.kernel && w.padding == Size2d(0) &&
                       s_.out_pixels() * s_.taps() == s_.pixels();
    std::fill_n(out, tiled ? 0 : s_.pixels() * s_.channels, T{});
    for_each_window([&](int64_t pooled, int64_t c, size_t count,
                        const Offsets& taps) HWY_ATTR {
      const auto number = [](size_t t) HWY_ATTR {
        return hn::Set(Tag(), static_cast<T>(t));
      };
      auto best = load(image + taps[0] + c, count);
      auto winner = number(0);
      for (size_t t = 1; t < taps.size(); ++t) {
        const auto value = load(image + taps[t] + c, count);
        const auto wins = beats(value, best);
        best = hn::IfThenElse(wins, value, best);
        winner = hn::IfThenElse(wins, number(t), winner);
      }
      const auto value = load(values + pooled + c, count);
      for (size_t t = 0; t < taps.size(); ++t) {
        T* to = out + taps[t] + c;
        const auto share = hn::IfThenElseZero(hn::Eq(winner, number(t)), value);
        store(tiled ? share : hn::Add(load(to, count), share), to, count);
      }
    });
  }

  bool selects_;
  Sliding s_;
};

std::unique_ptr<Executable> make_pool(const OpSpec& spec) {
  return visit_dtype(spec.dtype, [&](auto zero) -> std::unique_ptr<Executable> {
    using T = decltype(zero);
    return std::make_unique<
        Pool<std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>>>(spec);
  });
}

}  // namespace
}  // namespace tandem::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem::internal::cpu {

HWY_EXPORT(make_pool);

std::unique_ptr<Executable> prepare_pool(const OpSpec& spec) {
  return HWY_DYNAMIC_DISPATCH(make_pool)(spec);
}

}  // namespace tandem::internal::cpu
#endif
