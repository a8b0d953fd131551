// Depthwise convolution and its two gradients. There is no matrix product in
// it, so it is memory-bound: each image is read once, row by row, a vector of
// channels at a time.
#include <algorithm>
#include <array>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "tensor/cpu/conv/conv.h"
#include "tensor/cpu/conv/vector_loops.h"
#include "tensor/cpu/matmul/panel.h"
#include "tensor/cpu/parallel.h"
#include "tensor/cpu/process/host_memory.h"

namespace tandem::internal::cpu {
namespace {

// A weight's gradient is summed over this many rows before it joins the total,
// which keeps its rounding error small.
constexpr int64_t kRowsPerSum = 32;

// The loops run over the pixels of the output, or for the input gradient of the
// input. The other side is the *source*.
class DepthwiseConv final : public Executable, public RowSource {
 public:
  explicit DepthwiseConv(const ConvProblem& problem) : p_(problem) {
    Links links;
    for (int64_t phase = 0; phase < std::min(step_, size_.width); ++phase) {
      for (int64_t x = phase; x < size_.width; x += step_) {
        find_links(1, x, links);
        if (x == phase || !std::ranges::equal(links, segments_.back().links, {},
                                              &Link::tap, &Link::tap)) {
          segments_.push_back({x, 0, links});
        }
        ++segments_.back().count;
      }
    }
  }

  void run(std::span<void* const> operands) const override {
    const auto* sources =
        static_cast<const float*>(operands[inward_ ? p_.output : p_.input]);
    auto* pixels =
        static_cast<float*>(operands[inward_ ? p_.input : p_.output]);
    auto* weights = static_cast<float*>(operands[p_.weight]);
    if (p_.op == Op::kConvWeightGrad) {
      return sum_weights(sources, pixels, weights);
    }
    const Buffer packed = take_workspace(packed_size_ * sizeof(float));
    start(weights, packed.data());
    for_each_part(count_parts(rows_, cost_), rows_,
                  [&](int, int64_t begin, int64_t end) {
                    const std::array<void*, 3> rows{operands[0], weights,
                                                    pixels + begin * row_size_};
                    run(rows, packed.data(), begin, end - begin);
                  });
  }

  Needs needs() const override {
    return {cost_, packed_size_ * int64_t{sizeof(float)}, 1};
  }

  void start(const void* weights, void* packed) const override {
    pack_panel({static_cast<const float*>(weights), 1, s_.taps()}, s_.taps(),
               s_.channels, static_cast<float*>(packed), line_);
  }

  void run(Operands operands, void* packed, int64_t first,
           int64_t count) const override {
    for_each_run(
        first, first + count, [&](const PixelRun& run, int64_t offset) {
          sum_taps(
              run, static_cast<const float*>(operands[0]),
              static_cast<const float*>(packed),
              static_cast<float*>(operands[2]) + (offset - first * row_size_));
        });
  }

 private:
  // Along one axis: a tap, and the source that it reads.
  struct Link {
    int64_t tap, source;
  };

  using Links = absl::InlinedVector<Link, 7>;

  // Pixels of a row, `step_` apart, that have the same taps inside the source.
  struct Segment {
    int64_t first, count;
    Links links;  // The links of the first pixel.
  };

  void find_links(size_t axis, int64_t place, Links& links) const {
    const int64_t stride = s_.window.stride[axis];
    links.clear();
    for (int64_t tap = 0; tap < s_.window.kernel[axis]; ++tap) {
      const int64_t distance = place - s_.source(axis, 0, tap);
      const int64_t source = !inward_ ? s_.source(axis, place, tap)
                             : distance % stride == 0 ? distance / stride
                                                      : -1;
      if (source >= 0 && source < source_size_[axis]) {
        links.push_back({tap, source});
      }
    }
  }

  // Calls visit(run, offset of its first pixel). Row numbers span the batch.
  template <class Visit>
  void for_each_run(int64_t begin, int64_t end, Visit visit) const {
    const int64_t channels = s_.channels;
    Links down;
    absl::InlinedVector<PixelRun::Tap, 49> taps;
    for (int64_t row = begin; row < end; ++row) {
      const int64_t top = row / size_.height * source_size_.height;
      find_links(0, row % size_.height, down);
      for (const Segment& segment : segments_) {
        taps.clear();
        for (const Link& y : down) {
          for (const Link& x : segment.links) {
            taps.push_back(
                {((top + y.source) * source_size_.width + x.source) * channels,
                 (y.tap * s_.window.kernel.width + x.tap) * line_});
          }
        }
        visit({taps, segment.count, channels, step_ * channels,
               source_step_ * channels},
              (row * size_.width + segment.first) * channels);
      }
    }
  }

  void sum_weights(const float* sources, const float* pixels,
                   float* weights) const {
    const int parts =
        count_parts(std::min(rows_, most_weight_copies(s_)), cost_);
    const Buffer workspace =
        take_workspace(2 * packed_size_ * parts * sizeof(float));
    for_each_part(parts, rows_, [&](int part, int64_t begin, int64_t end) {
      float* total = workspace.data<float>() + 2 * packed_size_ * part;
      float* sums = total + packed_size_;
      std::fill_n(total, packed_size_, 0.0F);
      for (int64_t row = begin; row < end; row += kRowsPerSum) {
        std::fill_n(sums, packed_size_, 0.0F);
        for_each_run(row, std::min(row + kRowsPerSum, end),
                     [&](const PixelRun& run, int64_t first) {
                       sum_pixels(run, sources, pixels + first, sums);
                     });
#pragma omp simd
        for (int64_t i = 0; i < packed_size_; ++i) {
          total[i] += sums[i];
        }
      }
    });
    for (int64_t c = 0; c < s_.channels; ++c) {
      for (int64_t tap = 0; tap < s_.taps(); ++tap) {
        const float* totals = workspace.data<float>() + tap * line_ + c;
        float sum = 0;
        for (int part = 0; part < parts; ++part) {
          sum += totals[2 * packed_size_ * part];
        }
        weights[c * s_.taps() + tap] = sum;
      }
    }
  }

  const ConvProblem p_;
  const Sliding& s_ = p_.sliding;
  const bool inward_ = p_.op == Op::kConvInputGrad;
  const Size2d size_ = inward_ ? s_.size : s_.out_size;
  const Size2d source_size_ = inward_ ? s_.out_size : s_.size;
  const int64_t step_ = inward_ ? s_.window.stride.width : 1;
  const int64_t source_step_ = inward_ ? 1 : s_.window.stride.width;
  const int64_t rows_ = s_.batch * size_.height;
  const int64_t row_size_ = size_.width * s_.channels;
  const int64_t cost_ =
      s_.batch * s_.channels * (s_.pixels() + s_.out_pixels() * s_.taps() / 4);
  // The weights are packed as [taps, line_].
  const int64_t line_ = padded_to(s_.channels, kMaxLanes);
  const int64_t packed_size_ = s_.taps() * line_;
  std::vector<Segment> segments_;
};

}  // namespace

std::unique_ptr<Executable> prepare_depthwise_conv(const ConvProblem& problem) {
  return std::make_unique<DepthwiseConv>(problem);
}

std::unique_ptr<RowSource> prepare_depthwise_rows(const ConvProblem& problem) {
  return std::make_unique<DepthwiseConv>(problem);
}

}  // namespace tandem::internal::cpu
