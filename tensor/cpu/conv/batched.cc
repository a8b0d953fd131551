// A convolution as small matrix products whose rows are the images of a batch.
// One tap joins one input pixel to one output pixel, through a [channels,
// output channels] matrix, in every image alike. So nothing is unfolded, taps
// on padding cost nothing, and a stride costs an input gradient nothing.
#include <algorithm>
#include <vector>

#include "tensor/cpu/conv/conv.h"
#include "tensor/cpu/matmul/panel.h"
#include "tensor/cpu/parallel.h"
#include "tensor/cpu/process/host_memory.h"

namespace tandem::internal::cpu {
namespace {

// `length` values that follow each other both in an image and in the weights,
// seen as rows of (tap, channel).
struct Run {
  int64_t image, weight, length;
};

// For each pixel of one side of the convolution, the runs that it is joined to
// on the other.
std::vector<std::vector<Run>> find_runs(const Sliding& s, bool from_output) {
  const int64_t channels = from_output ? s.out_channels : s.channels;
  std::vector<std::vector<Run>> runs(from_output ? s.pixels() : s.out_pixels());
  for (int64_t out = 0; out < s.out_pixels(); ++out) {
    s.for_each_tap(
        out / s.out_size.width, out % s.out_size.width,
        [&](int64_t tap, int64_t in) {
          std::vector<Run>& list = runs[from_output ? in : out];
          const Run run{(from_output ? out : in) * channels, tap * channels,
                        channels};
          if (!list.empty() &&
              list.back().image + list.back().length == run.image &&
              list.back().weight + list.back().length == run.weight) {
            list.back().length += channels;
          } else {
            list.push_back(run);
          }
        });
  }
  return runs;
}

int64_t batched_cost(const Sliding& s) {
  return s.batch * s.out_pixels() * s.taps() * s.channels * s.out_channels / 8;
}

// The convolution itself, or its input gradient, which is the same sum with the
// two sides exchanged.
class BatchedConv final : public Executable {
 public:
  explicit BatchedConv(const ConvProblem& problem)
      : s_(problem.sliding),
        forward_(problem.op == Op::kConv),
        runs_(find_runs(s_, !forward_)),
        from_channels_(forward_ ? s_.channels : s_.out_channels),
        to_channels_(forward_ ? s_.out_channels : s_.channels),
        panels_(divide_up(to_channels_, width_)),
        panel_size_(s_.taps() * from_channels_ * width_) {}

  void run(std::span<void* const> operands) const override {
    const Buffer packed = take_workspace(panels_ * panel_size_ * sizeof(float));
    pack_weights(static_cast<const float*>(operands[1]), packed.data<float>());

    const int64_t pixels = std::ssize(runs_);
    const int64_t from_image =
        (forward_ ? s_.pixels() : s_.out_pixels()) * from_channels_;
    const int64_t to_image = pixels * to_channels_;
    const int64_t chunks = divide_up(s_.batch, kChunk);
    const int64_t items = chunks * panels_ * pixels;
    for_each_part(
        count_parts(items, batched_cost(s_)), items,
        [&](int, int64_t begin, int64_t end) {
          for (int64_t item = begin; item < end; ++item) {
            const int64_t pixel = item % pixels;
            const int64_t panel = item / pixels % panels_;
            const Piece images(item / pixels / panels_, chunks, s_.batch);
            sum_runs(runs_[pixel],
                     {.rows = images.size,
                      .columns = columns_of(panel),
                      .a = {static_cast<const float*>(operands[0]) +
                                images.first * from_image,
                            from_image, 1},
                      .panel = packed.data<float>() + panel * panel_size_,
                      .c = static_cast<float*>(operands[2]) +
                           images.first * to_image + pixel * to_channels_ +
                           panel * width_,
                      .c_stride = to_image});
          }
        });
  }

 private:
  // Enough images to pay for bringing a panel into the first-level cache, and
  // few enough for their rows to stay in the second.
  static constexpr int64_t kChunk = 36;

  int64_t columns_of(int64_t panel) const {
    return std::min(width_, to_channels_ - panel * width_);
  }

  void pack_weights(const float* weights, float* packed) const {
    const int64_t filter = s_.taps() * s_.channels;
    const int64_t items = panels_ * s_.taps();
    for_each_part(
        count_parts(items, panels_ * panel_size_ * 2), items,
        [&](int, int64_t begin, int64_t end) {
          for (int64_t item = begin; item < end; ++item) {
            const int64_t panel = item / s_.taps();
            const float* tap = weights + item % s_.taps() * s_.channels;
            pack_panel(
                forward_
                    ? StridedMatrix{tap + panel * width_ * filter, 1, filter}
                    : StridedMatrix{tap + panel * width_, filter, 1},
                from_channels_, columns_of(panel),
                packed + item * from_channels_ * width_);
          }
        });
  }

  void sum_runs(const std::vector<Run>& runs, const PanelProduct& whole) const {
    PanelProduct part = whole;
    for (const Run& run : runs) {
      for (int64_t done = 0; done < run.length; done += part.depth) {
        part.depth = std::min(kPanelDepth, run.length - done);
        part.a.data = whole.a.data + run.image + done;
        part.panel = whole.panel + (run.weight + done) * width_;
        multiply(part);
        part.accumulate = true;
      }
    }
    if (runs.empty()) {
      multiply(whole);  // Of depth 0, which writes zeros.
    }
  }

  const Sliding s_;
  const bool forward_;
  const std::vector<std::vector<Run>> runs_;
  const int64_t width_ = panel_width();
  const int64_t from_channels_;
  const int64_t to_channels_;
  const int64_t panels_;
  const int64_t panel_size_;
};

// Here the batch is the dimension that is summed over. Each thread takes some
// of the (tap, channel) rows, so no sums are shared.
class BatchedWeightGrad final : public Executable {
 public:
  explicit BatchedWeightGrad(const ConvProblem& problem)
      : s_(problem.sliding), runs_(find_runs(s_, false)) {}

  void run(std::span<void* const> operands) const override {
    const int parts = count_parts(filter_ / 16, batched_cost(s_));
    const int64_t sums_size = panels_ * width_ * divide_up(filter_, parts);
    const int64_t part_size = sums_size + (panels_ + 1) * width_ * kChunk;
    const Buffer workspace = take_workspace(parts * part_size * sizeof(float));
    for_each_part(parts, filter_, [&](int part, int64_t begin, int64_t end) {
      float* sums = workspace.data<float>() + part * part_size;
      std::fill_n(sums, sums_size, 0.0F);
      const int64_t chunks = divide_up(s_.batch, kChunk);
      for (int64_t chunk = 0; chunk < chunks; ++chunk) {
        add_images(static_cast<const float*>(operands[0]),
                   static_cast<const float*>(operands[1]),
                   Piece(chunk, chunks, s_.batch), begin, end, sums,
                   sums + sums_size);
      }
      unpack(sums, begin, end, static_cast<float*>(operands[2]));
    });
  }

 private:
  static constexpr int64_t kChunk = 64;

  int64_t columns_of(int64_t panel) const {
    return std::min(width_, s_.out_channels - panel * width_);
  }

  // Both operands are packed: images lie far apart, often by a power of two,
  // which would make them evict each other from the cache.
  void add_images(const float* gradient, const float* input, Piece images,
                  int64_t begin, int64_t end, float* sums,
                  float* scratch) const {
    const int64_t in_image = s_.pixels() * s_.channels;
    const int64_t out_image = s_.out_pixels() * s_.out_channels;
    const int64_t panel_size = kChunk * width_;
    float* left = scratch + panels_ * panel_size;
    for (int64_t pixel = 0; pixel < s_.out_pixels(); ++pixel) {
      const float* right =
          gradient + images.first * out_image + pixel * s_.out_channels;
      for (int64_t panel = 0; panel < panels_; ++panel) {
        pack_panel({right + panel * width_, out_image, 1}, images.size,
                   columns_of(panel), scratch + panel * panel_size);
      }
      for (const Run& run : runs_[pixel]) {
        const int64_t last = std::min(end, run.weight + run.length);
        for (int64_t row = std::max(begin, run.weight); row < last;
             row += width_) {
          const int64_t rows = std::min(width_, last - row);
          pack_panel(
              {input + images.first * in_image + run.image + row - run.weight,
               in_image, 1},
              images.size, rows, left);
          for (int64_t panel = 0; panel < panels_; ++panel) {
            multiply({rows,
                      columns_of(panel),
                      images.size,
                      {left, 1, width_},
                      scratch + panel * panel_size,
                      sums + (panel * (end - begin) + row - begin) * width_,
                      width_,
                      true});
          }
        }
      }
    }
  }

  void unpack(const float* sums, int64_t begin, int64_t end,
              float* weights) const {
    constexpr int64_t kBand = 16;
    for (int64_t top = begin; top < end; top += kBand) {
      for (int64_t out = 0; out < s_.out_channels; ++out) {
        const float* from =
            sums + out / width_ * (end - begin) * width_ + out % width_;
        for (int64_t row = top; row < std::min(top + kBand, end); ++row) {
          weights[out * filter_ + row] = from[(row - begin) * width_];
        }
      }
    }
  }

  const Sliding s_;
  const std::vector<std::vector<Run>> runs_;
  const int64_t width_ = panel_width();
  const int64_t filter_ = s_.taps() * s_.channels;
  const int64_t panels_ = divide_up(s_.out_channels, width_);
};

}  // namespace

std::unique_ptr<Executable> prepare_batched_conv(const ConvProblem& problem) {
  if (problem.op == Op::kConvWeightGrad) {
    return std::make_unique<BatchedWeightGrad>(problem);
  }
  return std::make_unique<BatchedConv>(problem);
}

}  // namespace tandem::internal::cpu
