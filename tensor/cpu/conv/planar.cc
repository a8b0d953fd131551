// A convolution with few channels on both sides, such as a filter on a picture,
// and its gradients. Channels cannot fill a vector, so a band of rows is split
// into one padded plane for each, and a vector holds neighbouring pixels.
// Highway compiles this file once for each instruction set.
#include <algorithm>
#include <vector>

#include "tensor/cpu/conv/conv.h"
#include "tensor/cpu/parallel.h"
#include "tensor/cpu/process/host_memory.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/conv/planar.cc"
#include "hwy/foreach_target.h"
#include "tensor/cpu/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::internal::cpu::HWY_NAMESPACE {
namespace {

// Vectors of pixels that share each load of a weight.
constexpr int64_t kGroup = 2;
// A band's planes stay in the first-level cache.
constexpr int64_t kBandPixels = 1024;

// Copies a row of pixels to planes that are `plane` apart.
void split_row(const float* from, int64_t pixels, int64_t channels, float* to,
               int64_t plane) {
  int64_t x = 0;
  for (; channels > 1 && x + kLanes <= pixels; x += kLanes) {
    Vec v[kFewChannels]{};
    const float* at = from + x * channels;
    channels == 2   ? hn::LoadInterleaved2(kFloats, at, v[0], v[1])
    : channels == 3 ? hn::LoadInterleaved3(kFloats, at, v[0], v[1], v[2])
                    : hn::LoadInterleaved4(kFloats, at, v[0], v[1], v[2], v[3]);
#pragma GCC unroll 4
    for (int c = 0; c < kFewChannels; ++c) {
      if (c < channels) {
        hn::StoreU(v[c], kFloats, to + c * plane + x);
      }
    }
  }
  if (channels == 1) {
    std::copy_n(from, pixels, to);
    return;
  }
  for (; x < pixels; ++x) {
    for (int64_t c = 0; c < channels; ++c) {
      to[c * plane + x] = from[x * channels + c];
    }
  }
}

template <int kChannels>
HWY_INLINE void store_pixels(const Vec (&v)[kChannels], float* to) {
  if constexpr (kChannels == 1) {
    hn::StoreU(v[0], kFloats, to);
  } else if constexpr (kChannels == 2) {
    hn::StoreInterleaved2(v[0], v[1], kFloats, to);
  } else if constexpr (kChannels == 3) {
    hn::StoreInterleaved3(v[0], v[1], v[2], kFloats, to);
  } else {
    hn::StoreInterleaved4(v[0], v[1], v[2], v[3], kFloats, to);
  }
}

// The planes hold the *source*: the input, or for the input gradient the
// output's gradient. The other side is the *target*, with `kTargets` channels.
template <int kTargets>
class PlanarConv final : public Executable {
 public:
  explicit PlanarConv(const ConvProblem& problem) : p_(problem) {
    const auto [height, width] = s_.window.kernel;
    for (int64_t tap = 0; tap < s_.taps(); ++tap) {
      const int64_t y = inward_ ? height - 1 - tap / width : tap / width;
      const int64_t x = inward_ ? width - 1 - tap % width : tap % width;
      for (int64_t c = 0; c < sources_; ++c) {
        taps_.push_back({c * plane_ + y * line_ + x,
                         tap * s_.channels + (inward_ ? c * filter_ : c)});
      }
    }
  }

  void run(std::span<void* const> operands) const override {
    const auto* source =
        static_cast<const float*>(operands[inward_ ? p_.output : p_.input]);
    auto* target =
        static_cast<float*>(operands[inward_ ? p_.input : p_.output]);
    auto* weights = static_cast<float*>(operands[p_.weight]);
    const bool sums = p_.op == Op::kConvWeightGrad;
    const int64_t bands = divide_up(size_.height, band_);
    const int parts = count_parts(
        s_.batch * bands, s_.batch * s_.out_pixels() * weight_size_ / 8);
    const int64_t own_size = (sources_ + (sums ? kTargets : 0)) * plane_;
    const Buffer workspace = take_workspace(
        parts * (own_size + (sums ? weight_size_ : 0)) * sizeof(float));
    float* totals = workspace.data<float>() + parts * own_size;
    for_each_part(
        parts, s_.batch * bands, [&](int part, int64_t begin, int64_t end) {
          float* planes = workspace.data<float>() + part * own_size;
          float* total =
              part == 0 ? weights : totals + (part - 1) * weight_size_;
          std::fill_n(planes, own_size, 0.0F);
          std::fill_n(total, sums ? weight_size_ : 0, 0.0F);
          for (int64_t item = begin; item < end; ++item) {
            const int64_t image = item / bands, top = item % bands * band_;
            const int64_t rows = std::min(band_, size_.height - top);
            float* band =
                target + (image * size_.height + top) * size_.width * kTargets;
            fill_planes(source + image * source_size_.height *
                                     source_size_.width * sources_,
                        top, rows, planes);
            sums ? correlate(planes, band, rows, total)
                 : convolve(planes, weights, rows, band);
          }
        });
    if (sums) {
      add_copies(totals, parts - 1, weight_size_, weights);
    }
  }

 private:
  // One tap of one source channel: its offset in the planes and in the weights.
  struct Tap {
    int64_t source, weight;
  };

  // The padding at the sides is never written, and stays zero.
  void fill_planes(const float* image, int64_t top, int64_t rows,
                   float* planes) const {
    for (int64_t row = 0; row < rows + s_.window.kernel.height - 1; ++row) {
      float* to = planes + row * line_ + padding_.width;
      if (const int64_t y = top + row - padding_.height;
          y >= 0 && y < source_size_.height) {
        split_row(image + y * source_size_.width * sources_, source_size_.width,
                  sources_, to, plane_);
        continue;
      }
      for (int64_t c = 0; c < sources_; ++c) {
        std::fill_n(to + c * plane_, source_size_.width, 0.0F);
      }
    }
  }

  void convolve(const float* planes, const float* weights, int64_t rows,
                float* band) const {
    const int64_t between = inward_ ? 1 : filter_;
    for (int64_t y = 0; y < rows; ++y) {
      for (int64_t x = 0; x < size_.width; x += kGroup * kLanes) {
        Vec sums[kGroup][kTargets]{};
        for (const auto [source, weight] : taps_) {
#pragma GCC unroll 8
          for (int i = 0; i < kGroup * kTargets; ++i) {
            const int v = i / kTargets, t = i % kTargets;
            sums[v][t] = hn::MulAdd(
                hn::LoadU(kFloats,
                          planes + y * line_ + x + source + v * kLanes),
                hn::Set(kFloats, weights[weight + t * between]), sums[v][t]);
          }
        }
        float* to = band + (y * size_.width + x) * kTargets;
        float last[kGroup * kLanes * kTargets];
        const bool whole = x + kGroup * kLanes <= size_.width;
#pragma GCC unroll 2
        for (int v = 0; v < kGroup; ++v) {
          store_pixels(sums[v], (whole ? to : last) + v * kLanes * kTargets);
        }
        if (!whole) {
          std::copy_n(last, (size_.width - x) * kTargets, to);
        }
      }
    }
  }

  // Adds a band's weight gradient to `total`. `band` is the output gradient.
  void correlate(float* planes, const float* band, int64_t rows,
                 float* total) const {
    float* gradient = planes + sources_ * plane_;
    for (int64_t y = 0; y < rows; ++y) {
      split_row(band + y * size_.width * kTargets, size_.width, kTargets,
                gradient + y * line_, plane_);
    }
    for (const auto [source, weight] : taps_) {
      Vec sums[kGroup][kTargets]{};
      for (int64_t x = 0; x < size_.width; x += kGroup * kLanes) {
        // Mask pixels past the row's end: infinity times zero would be NaN.
        const hn::Mask<Floats> inside[kGroup]{
            hn::FirstN(kFloats, std::min(size_.width - x, kLanes)),
            hn::FirstN(kFloats, std::clamp<int64_t>(size_.width - x - kLanes, 0,
                                                    kLanes))};
        for (int64_t at = x; at < rows * line_; at += line_) {
#pragma GCC unroll 8
          for (int i = 0; i < kGroup * kTargets; ++i) {
            const int v = i / kTargets, t = i % kTargets;
            const Vec pixels = hn::IfThenElseZero(
                inside[v],
                hn::LoadU(kFloats, planes + source + at + v * kLanes));
            sums[v][t] = hn::MulAdd(
                pixels,
                hn::LoadU(kFloats, gradient + t * plane_ + at + v * kLanes),
                sums[v][t]);
          }
        }
      }
#pragma GCC unroll 4
      for (int t = 0; t < kTargets; ++t) {
        total[weight + t * filter_] +=
            hn::ReduceSum(kFloats, hn::Add(sums[0][t], sums[1][t]));
      }
    }
  }

  int64_t padding_along(size_t axis) const {
    const Window& w = s_.window;
    return inward_ ? w.kernel[axis] - 1 - w.padding[axis] : w.padding[axis];
  }

  const ConvProblem p_;
  const Sliding& s_ = p_.sliding;
  const bool inward_ = p_.op == Op::kConvInputGrad;
  const Size2d size_ = inward_ ? s_.size : s_.out_size;
  const Size2d source_size_ = inward_ ? s_.out_size : s_.size;
  const Size2d padding_{padding_along(0), padding_along(1)};
  const int64_t sources_ = inward_ ? s_.out_channels : s_.channels;
  const int64_t filter_ = s_.taps() * s_.channels;
  const int64_t weight_size_ = s_.out_channels * filter_;
  const int64_t band_ =
      std::clamp<int64_t>(kBandPixels / size_.width, 1, size_.height);
  const int64_t line_ = padded_to(
      padded_to(size_.width, kGroup* kLanes) + s_.window.kernel.width - 1,
      kLanes);
  const int64_t plane_ = (band_ + s_.window.kernel.height - 1) * line_;
  std::vector<Tap> taps_;
};

std::unique_ptr<Executable> make_planar(const ConvProblem& problem) {
  const Sliding& s = problem.sliding;
  switch (problem.op == Op::kConvInputGrad ? s.channels : s.out_channels) {
    case 1:
      return std::make_unique<PlanarConv<1>>(problem);
    case 2:
      return std::make_unique<PlanarConv<2>>(problem);
    case 3:
      return std::make_unique<PlanarConv<3>>(problem);
    default:
      return std::make_unique<PlanarConv<kFewChannels>>(problem);
  }
}

}  // namespace
}  // namespace tandem::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem::internal::cpu {

HWY_EXPORT(make_planar);

bool fits_planar(const Sliding& s) {
  return fits_few_outputs(s) &&
         std::max(s.channels, s.out_channels) <= kFewChannels;
}

std::unique_ptr<Executable> prepare_planar_conv(const ConvProblem& problem) {
  return HWY_DYNAMIC_DISPATCH(make_planar)(problem);
}

}  // namespace tandem::internal::cpu
#endif
