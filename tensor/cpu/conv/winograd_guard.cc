// Winograd's algorithm spreads the rounding error of each value, and any NaN,
// over a whole tile. That is harmless for dense, finite data of one scale. But
// programs rely on a direct sum being exact for masks and counts, so these
// guards inspect the data. They fix up results that should be exactly zero, and
// fall back to a direct convolution where that is not enough.
#include <algorithm>
#include <atomic>
#include <cfloat>
#include <cmath>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

#include "tensor/cpu/conv/conv.h"
#include "tensor/cpu/conv/vector_loops.h"
#include "tensor/cpu/parallel.h"
#include "tensor/cpu/process/host_memory.h"
#include "tensor/runtime/recycled.h"

namespace tandem::internal::cpu {
namespace {

// Multiples of this add up exactly: counts, and filters such as [1, 2, 1] / 4.
constexpr float kCountingUnit = 0x1p-8F;
// Values this much smaller than their neighbours may drown in the rounding.
constexpr float kFaint = 0x1p-12F;
// Larger values may overflow in the transforms, and not in a direct sum.
constexpr float kHuge = 0x1p50F;

// Each channel's L2 norm and count of nonzeros, for [rows, channels] values.
struct ChannelStats {
  ChannelStats(const float* values, int64_t rows, int64_t channels)
      : norms(channels), nonzeros(channels) {
    const int parts = count_parts(rows, rows * channels);
    const int64_t line = padded_to(channels, kMaxLanes);
    const Buffer workspace = take_workspace(2 * line * parts * sizeof(float));
    std::fill_n(workspace.data(), workspace.bytes(), std::byte{});
    auto* squares = workspace.data<float>();
    auto* counts = workspace.data<int32_t>() + parts * line;
    for_each_part(parts, rows, [&](int part, int64_t begin, int64_t end) {
      tally_columns(values + begin * channels, end - begin, channels,
                    squares + part * line, counts + part * line);
    });
    for (int64_t c = 0; c < channels; ++c) {
      for (int part = 0; part < parts; ++part) {
        norms[c] += squares[part * line + c];
        nonzeros[c] += counts[part * line + c];
      }
      // The second term covers squares that underflowed.
      norms[c] =
          std::sqrt(norms[c] + static_cast<float>(nonzeros[c]) * FLT_MIN);
      are_moderate &= norms[c] <= kHuge;
      zeros += rows - nonzeros[c];
    }
  }

  RecycledVector<float> norms;
  RecycledVector<int64_t> nonzeros;
  bool are_moderate = true;  // None is huge, infinite or NaN.
  int64_t zeros = 0;         // In all the channels.
};

// The convolution, or its input gradient. Each pixel of the result sums a
// window of the source, which is the input or the output's gradient.
class GuardedConv final : public Executable {
 public:
  GuardedConv(const ConvProblem& problem, std::unique_ptr<Executable> winograd,
              std::unique_ptr<Executable> direct)
      : op_(problem.op),
        s_(problem.sliding),
        winograd_(std::move(winograd)),
        direct_(std::move(direct)) {}

  void run(std::span<void* const> operands) const override {
    if (!is_ordinary_filter(static_cast<const float*>(operands[1]))) {
      return direct_->run(operands);
    }
    const Buffer peaks = take_workspace(s_.batch * pixels_ * sizeof(float));
    find_source_peaks(static_cast<const float*>(operands[0]),
                      peaks.data<float>());
    std::atomic<bool> has_holes = false;
    const auto note = [&](int64_t /*pixel*/) {
      if (!has_holes) {
        has_holes = true;
      }
    };
    if (!for_each_hole(peaks.data<float>(), note)) {
      return direct_->run(operands);
    }
    winograd_->run(operands);
    if (has_holes) {
      auto* result = static_cast<float*>(operands[2]);
      const int64_t channels = forward_ ? s_.out_channels : s_.channels;
      for_each_hole(peaks.data<float>(), [&](int64_t pixel) {
        std::fill_n(result + pixel * channels, channels, 0.0F);
      });
    }
  }

 private:
  // Whether the weights suit Winograd. More zeros than chance gives are a mask,
  // and masked inputs must not reach the result, even as rounding error.
  bool is_ordinary_filter(const float* weights) const {
    const int64_t rows = s_.out_channels * s_.taps();
    const int64_t count = rows * s_.channels;
    if (are_multiples(weights, count, kCountingUnit)) {
      return false;
    }
    const ChannelStats channels(weights, rows, s_.channels);
    return channels.are_moderate && channels.zeros <= 2 + count / 65536;
  }

  void find_source_peaks(const float* source, float* peaks) const {
    const int64_t channels = forward_ ? s_.channels : s_.out_channels;
    const int64_t count = s_.batch * pixels_;
    for_each_part(count_parts(count, count * channels), count,
                  [&](int, int64_t begin, int64_t end) {
                    find_peaks(source + begin * channels, end - begin, channels,
                               peaks + begin);
                  });
  }

  // Calls visit(pixel), on any thread, for each pixel of the result whose
  // window holds only zeros. Returns false if only a direct sum will do.
  template <class Visit>
  bool for_each_hole(const float* peaks, Visit visit) const {
    std::atomic<bool> suits = true;
    for_each_part(count_parts(s_.batch, s_.batch * pixels_), s_.batch,
                  [&](int, int64_t begin, int64_t end) {
                    for (int64_t image = begin; image < end; ++image) {
                      if (!visit_holes(image, peaks + image * pixels_, visit)) {
                        suits = false;
                      }
                    }
                  });
    return suits;
  }

  template <class Visit>
  bool visit_holes(int64_t image, const float* peaks, Visit visit) const {
    float least = INFINITY;
    float most = 0;
#pragma omp simd reduction(min : least) reduction(max : most)
    for (int64_t pixel = 0; pixel < pixels_; ++pixel) {
      least = peaks[pixel] < least ? peaks[pixel] : least;
      most = peaks[pixel] > most ? peaks[pixel] : most;
    }
    const float faint = most * kFaint;
    if (most > kHuge || (least > faint && !has_empty_sums_)) {
      return most <= kHuge;
    }
    for (int64_t y = 0; y < to_.height; ++y) {
      const Lines rows = summed_lines(op_, s_, 0, y);
      for (int64_t x = 0; x < to_.width; ++x) {
        const float peak =
            peak_of(peaks, rows, summed_lines(op_, s_, 1, x), faint);
        if (peak == 0) {
          visit((image * to_.height + y) * to_.width + x);
        } else if (peak <= faint) {
          return false;
        }
      }
    }
    return true;
  }

  // Returns a window's largest peak, or stops early at one above `enough`.
  float peak_of(const float* peaks, Lines rows, Lines columns,
                float enough) const {
    float peak = 0;
    for (int64_t y = rows.first; y < rows.end && peak <= enough; ++y) {
      for (int64_t x = columns.first; x < columns.end; ++x) {
        peak = std::max(peak, peaks[y * from_.width + x]);
      }
    }
    return peak;
  }

  const Op op_;
  const Sliding s_;
  const std::unique_ptr<Executable> winograd_, direct_;
  const bool forward_ = op_ == Op::kConv;
  const Size2d from_ = forward_ ? s_.size : s_.out_size;
  const Size2d to_ = forward_ ? s_.out_size : s_.size;
  const int64_t pixels_ = from_.height * from_.width;  // Of a source image.
  const bool has_empty_sums_ = has_empty_sums(op_, s_);
};

// A weight's gradient sums the products of one output gradient channel with one
// input channel. If those are never nonzero together, Winograd's algorithm
// gives a tiny (*faint*) value in place of 0. Sampling a few pixels shows that
// most faint values are genuine. For the rest, the sparser of the two channels
// is summed again directly, skipping its zeros.
class GuardedWeightGrad final : public Executable {
 public:
  GuardedWeightGrad(const ConvProblem& problem,
                    std::unique_ptr<Executable> winograd,
                    std::unique_ptr<Executable> direct)
      : s_(problem.sliding),
        winograd_(std::move(winograd)),
        direct_(std::move(direct)) {
    constexpr int64_t kMaxSamples = 512;
    constexpr int64_t kPrime = 1'000'003;  // Spreads samples over the batch.
    for (int64_t i = 0; i < std::min(kMaxSamples, out_pixels_); ++i) {
      const int64_t pixel = i * kPrime % out_pixels_;
      samples_.push_back(
          {pixel, pixel / s_.out_pixels(),
           s_.source(0, pixel % s_.out_pixels() / s_.out_size.width, 0),
           s_.source(1, pixel % s_.out_size.width, 0)});
    }
  }

  void run(std::span<void* const> operands) const override {
    if (!run_winograd(operands)) {
      direct_->run(operands);
    }
  }

 private:
  struct Arrays {
    const float *dy, *x;
    float* dw;
  };

  // An output pixel, and the corner of its window.
  struct Sample {
    int64_t pixel, image, top, left;
  };

  // Returns false if only a direct sum will do.
  bool run_winograd(std::span<void* const> operands) const {
    const Arrays a{static_cast<const float*>(operands[0]),
                   static_cast<const float*>(operands[1]),
                   static_cast<float*>(operands[2])};
    if (are_multiples(a.dy, out_pixels_ * s_.out_channels, kCountingUnit) &&
        are_multiples(a.x, pixels_ * s_.channels, kCountingUnit)) {
      return false;
    }
    winograd_->run(operands);
    float peak = 0;
    find_peaks(a.dw, 1, s_.out_channels * s_.taps() * s_.channels, &peak);
    return std::isfinite(peak) && (is_plainly_dense(a) || mend_zeros(a));
  }

  // The input pixel that a tap reads for a sample, or -1 for padding.
  int64_t input_pixel(const Sample& sample, Size2d tap) const {
    const int64_t y = sample.top + tap.height;
    const int64_t x = sample.left + tap.width;
    return y >= 0 && y < s_.size.height && x >= 0 && x < s_.size.width
               ? sample.image * s_.pixels() + y * s_.size.width + x
               : -1;
  }

  Size2d place_of(int64_t tap) const {
    return {tap / s_.window.kernel.width, tap % s_.window.kernel.width};
  }

  // Whether a few samples prove that every weight's sum has a nonzero term.
  // They usually do if either operand has no zeros, which saves a pass over
  // both.
  bool is_plainly_dense(const Arrays& a) const {
    for (int64_t tap = 0; tap < s_.taps(); ++tap) {
      if (!meets_every_channel(a, place_of(tap), /*of_input=*/true) &&
          !meets_every_channel(a, place_of(tap), /*of_input=*/false)) {
        return false;
      }
    }
    return true;
  }

  // Whether each channel of one operand is non-zero at some sample where all of
  // the other's are.
  bool meets_every_channel(const Arrays& a, Size2d tap, bool of_input) const {
    constexpr size_t kFewSamples = 64;
    RecycledVector<int32_t> met(of_input ? s_.channels : s_.out_channels);
    for (const Sample& sample : samples_ | std::views::take(kFewSamples)) {
      const int64_t pixel = input_pixel(sample, tap);
      if (pixel < 0) {
        continue;
      }
      const std::span<const float> x(a.x + pixel * s_.channels, s_.channels);
      const std::span<const float> dy(a.dy + sample.pixel * s_.out_channels,
                                      s_.out_channels);
      const std::span<const float> own = of_input ? x : dy;
      const std::span<const float> other = of_input ? dy : x;
      if (std::ranges::find(other, 0.0F) != other.end()) {
        continue;
      }
      int32_t all = 1;
#pragma omp simd reduction(& : all)
      for (size_t c = 0; c < met.size(); ++c) {
        met[c] |= own[c] != 0 ? 1 : 0;
        all &= met[c];
      }
      if (all != 0) {
        return true;
      }
    }
    return false;
  }

  // Returns false if a direct sum would be cheaper.
  bool mend_zeros(const Arrays& a) const {
    const ChannelStats outs(a.dy, out_pixels_, s_.out_channels);
    const ChannelStats ins(a.x, pixels_, s_.channels);
    if (!outs.are_moderate || !ins.are_moderate) {
      return false;
    }
    const RecycledVector<char> doubted = find_doubted(a, outs, ins);
    RecycledVector<int64_t> bad_outs, bad_ins;
    int64_t products = 0;  // For each tap.
    for (int64_t i = 0; i < std::ssize(doubted); ++i) {
      if (const int64_t c = i - s_.out_channels; doubted[i] != 0) {
        c < 0 ? bad_outs.push_back(i) : bad_ins.push_back(c);
        products += c < 0 ? outs.nonzeros[i] * s_.channels
                          : ins.nonzeros[c] * s_.out_channels;
      }
    }
    if (products > out_pixels_ * s_.channels * s_.out_channels / 8) {
      return false;
    }
    sum_each(bad_outs, &GuardedWeightGrad::sum_output_channel, a);
    sum_each(bad_ins, &GuardedWeightGrad::sum_input_channel, a);
    return true;
  }

  // Flags the channels to sum again directly: the outputs, then the inputs.
  RecycledVector<char> find_doubted(const Arrays& a, const ChannelStats& outs,
                                    const ChannelStats& ins) const {
    RecycledVector<char> doubted(s_.out_channels + s_.channels);
    const auto check = [&](int64_t o, int64_t tap) {
      const float* row = a.dw + (o * s_.taps() + tap) * s_.channels;
      const auto next = [&](int64_t first) {
        return find_faint(row, ins.norms.data(), kFaint * outs.norms[o], first,
                          s_.channels);
      };
      for (int64_t c = next(0); c < s_.channels; c = next(c + 1)) {
        const bool output_is_sparser =
            outs.nonzeros[o] * s_.channels < ins.nonzeros[c] * s_.out_channels;
        const std::atomic_ref flag(
            doubted[output_is_sparser ? o : s_.out_channels + c]);
        if (flag == 0 && !finds_product(a, o, tap, c)) {
          flag = 1;
        }
      }
    };
    for_each_part(
        count_parts(s_.out_channels, s_.out_channels * s_.taps() * s_.channels),
        s_.out_channels, [&](int, int64_t begin, int64_t end) {
          for (int64_t o = begin; o < end; ++o) {
            for (int64_t tap = 0; tap < s_.taps(); ++tap) {
              check(o, tap);
            }
          }
        });
    return doubted;
  }

  // Whether a sample shows a product that is not zero in this weight's sum.
  bool finds_product(const Arrays& a, int64_t o, int64_t tap, int64_t c) const {
    const Size2d place = place_of(tap);
    return std::ranges::any_of(samples_, [&](const Sample& sample) {
      const int64_t pixel = input_pixel(sample, place);
      return pixel >= 0 && a.dy[sample.pixel * s_.out_channels + o] != 0 &&
             a.x[pixel * s_.channels + c] != 0;
    });
  }

  void sum_each(std::span<const int64_t> channels,
                void (GuardedWeightGrad::*sum)(const Arrays&, int64_t) const,
                const Arrays& a) const {
    const int64_t count = std::ssize(channels);
    for_each_part(count_parts(count, count * pixels_ * kMaxLanes), count,
                  [&](int, int64_t begin, int64_t end) {
                    for (int64_t i = begin; i < end; ++i) {
                      (this->*sum)(a, channels[i]);
                    }
                  });
  }

  static void add_scaled(const float& factor, const float* from, int64_t count,
                         float* to) {
    mix({{&factor, 0, 0}, 1, 1, count, from, 0, to, 0, /*accumulate=*/true});
  }

  void sum_output_channel(const Arrays& a, int64_t o) const {
    float* sums = a.dw + o * s_.taps() * s_.channels;
    std::fill_n(sums, s_.taps() * s_.channels, 0.0F);
    for (int64_t pixel = 0; pixel < out_pixels_; ++pixel) {
      if (const float value = a.dy[pixel * s_.out_channels + o]; value != 0) {
        const int64_t first = pixel / s_.out_pixels() * s_.pixels();
        s_.for_each_tap(pixel % s_.out_pixels() / s_.out_size.width,
                        pixel % s_.out_size.width,
                        [&](int64_t tap, int64_t in) {
                          add_scaled(value, a.x + (first + in) * s_.channels,
                                     s_.channels, sums + tap * s_.channels);
                        });
      }
    }
  }

  void sum_input_channel(const Arrays& a, int64_t c) const {
    const int64_t outputs = s_.out_channels;
    RecycledVector<float> sums(s_.taps() * outputs);
    for (int64_t pixel = 0; pixel < pixels_; ++pixel) {
      const float value = a.x[pixel * s_.channels + c];
      if (value == 0) {
        continue;
      }
      const float* dy = a.dy + pixel / s_.pixels() * s_.out_pixels() * outputs;
      const int64_t y = pixel % s_.pixels() / s_.size.width;
      const int64_t x = pixel % s_.size.width;
      const Lines rows = summed_lines(Op::kConvInputGrad, s_, 0, y);
      const Lines columns = summed_lines(Op::kConvInputGrad, s_, 1, x);
      for (int64_t i = rows.first; i < rows.end; ++i) {
        for (int64_t j = columns.first; j < columns.end; ++j) {
          const int64_t tap =
              (y - s_.source(0, i, 0)) * s_.window.kernel.width + x -
              s_.source(1, j, 0);
          add_scaled(value, dy + (i * s_.out_size.width + j) * outputs, outputs,
                     &sums[tap * outputs]);
        }
      }
    }
    for (int64_t o = 0; o < outputs; ++o) {
      for (int64_t tap = 0; tap < s_.taps(); ++tap) {
        a.dw[(o * s_.taps() + tap) * s_.channels + c] = sums[tap * outputs + o];
      }
    }
  }

  const Sliding s_;
  const std::unique_ptr<Executable> winograd_, direct_;
  const int64_t pixels_ = s_.batch * s_.pixels();  // Of the whole batch.
  const int64_t out_pixels_ = s_.batch * s_.out_pixels();
  std::vector<Sample> samples_;
};

}  // namespace

std::unique_ptr<Executable> guard_winograd(const ConvProblem& problem,
                                           std::unique_ptr<Executable> winograd,
                                           std::unique_ptr<Executable> direct) {
  if (problem.op == Op::kConvWeightGrad) {
    return std::make_unique<GuardedWeightGrad>(problem, std::move(winograd),
                                               std::move(direct));
  }
  return std::make_unique<GuardedConv>(problem, std::move(winograd),
                                       std::move(direct));
}

}  // namespace tandem::internal::cpu
