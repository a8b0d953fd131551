// Winograd's algorithm for 3x3 filters, on tiles of 4x4 outputs. Unlike
// winograd.cc it transforms the weights once and keeps them whole, its
// transforms are cheap enough for few channels, and threads share out tiles, so
// that one image keeps them all busy.
#include <algorithm>
#include <array>
#include <cmath>

#include "tensor/cpu/conv/conv.h"
#include "tensor/cpu/conv/vector_loops.h"
#include "tensor/cpu/matmul/panel.h"
#include "tensor/cpu/parallel.h"
#include "tensor/cpu/process/host_memory.h"

namespace tandem::internal::cpu {
namespace {

constexpr int64_t kTile = side_of(Square::kOutputs);
constexpr int64_t kTaps = 9;
// Enough tiles to pay for fetching the weights, and few enough to stay in the
// second-level cache.
constexpr int64_t kChunk3x3 = 36;
// Transformed weights of more floats than this are prefetched.
constexpr int64_t kCachedWeights = 64 << 10;
// Limits channels * out_channels, since transformed weights are 4 times larger.
constexpr int64_t kMaxChannelPairs = 256 * 256;

int64_t count_tiles(int64_t batch, Size2d size) {
  return batch * divide_up(size.height, kTile) * divide_up(size.width, kTile);
}

int64_t cost_of(const Sliding& s) {
  return s.batch * s.out_pixels() * s.channels * s.out_channels / 3;
}

// Images that are cut into overlapping or adjacent squares, one for each tile.
struct Squares {
  using Cells = std::array<float*, kPoints3x3>;

  // Cells that lie outside the images point to `outside`. The next tile's are
  // prefetched, since a row of a tile is too short for the processor to guess.
  Cells cells(float* images, int64_t tile, float* outside) const {
    const int64_t side = side_of(square);
    const int64_t across = divide_up(tiled.width, kTile);
    const int64_t down = divide_up(tiled.height, kTile);
    const int64_t row = tile / across;
    const int64_t top = row % down * kTile - padding.height;
    const int64_t left = tile % across * kTile - padding.width;
    const int64_t first = std::max<int64_t>(-left, 0);
    const int64_t end = std::min(side, size.width - left);
    Cells result;
    for (int64_t i = 0; i < side; ++i) {
      const int64_t y = top + i;
      const bool is_inside = y >= 0 && y < size.height;
      const int64_t pixel = (row / down * size.height + y) * size.width + left;
      for (int64_t j = 0; j < side; ++j) {
        result[i * side + j] = is_inside && j >= first && j < end
                                   ? images + (pixel + j) * channels
                                   : outside;
      }
      if (is_inside && i >= side - kTile) {
        const float* next = images + (pixel + side) * channels;
        for (int64_t c = 0; c < kTile * std::min(channels, kPrefetched);
             c += kMaxLanes) {
          __builtin_prefetch(next + c, 0, 2);
        }
      }
    }
    return result;
  }

  static constexpr int64_t kPrefetched = 32;  // Channels.

  Square square;
  Size2d size;
  int64_t channels;
  Size2d padding;
  Size2d tiled;  // The size of the image that the 4x4 tiles cover.
};

// The convolution, or its input gradient: a convolution of the output gradient
// with the filters rotated by 180 degrees.
class Winograd3x3 final : public Executable {
 public:
  explicit Winograd3x3(const ConvProblem& problem)
      : s_(problem.sliding), forward_(problem.op == Op::kConv) {}

  void run(std::span<void* const> operands) const override {
    const int parts = count_parts(tiles_, cost_of(s_));
    const int64_t own_size = (kPoints3x3 + 1) * plane_ + 2 * line_;
    const int64_t weights_size = kPoints3x3 * weight_plane_;
    const Buffer workspace =
        take_workspace((weights_size + parts * own_size) * sizeof(float));
    auto* weights = workspace.data<float>();
    transform_weights(static_cast<const float*>(operands[1]), weights, parts);
    for_each_part(parts, tiles_, [&](int part, int64_t begin, int64_t end) {
      float* zeros = weights + weights_size + part * own_size;
      float* discarded = zeros + line_;
      float* points = discarded + line_;
      std::fill_n(zeros, line_, 0.0F);
      for_each_chunk(begin, end, kChunk3x3, [&](int64_t first, int64_t count) {
        for (int64_t t = 0; t < count; ++t) {
          to_points(
              Square::kInputs,
              from_.cells(static_cast<float*>(operands[0]), first + t, zeros)
                  .data(),
              from_.channels, points + plane_ + t * line_, plane_);
        }
        multiply_points(weights, count, points);
        for (int64_t t = 0; t < count; ++t) {
          from_points(
              Square::kOutputs, points + t * line_, plane_, to_.channels,
              to_.cells(static_cast<float*>(operands[2]), first + t, discarded)
                  .data());
        }
      });
    });
  }

 private:
  static constexpr int64_t kPackedDepth = 16;

  int64_t columns_of(int64_t panel) const {
    return std::min(width_, to_.channels - panel * width_);
  }

  // Writes the transformed weights as [point, panel, from_.channels, width_].
  void transform_weights(const float* weights, float* points, int parts) const {
    const int64_t filter = kTaps * s_.channels;
    const int64_t blocks = divide_up(from_.channels, kPackedDepth);
    for_each_part(
        parts, panels_ * blocks, [&](int, int64_t begin, int64_t end) {
          alignas(
              kCacheLine) float taps[kTaps][kPackedDepth * 4 * kMaxLanes] = {};
          std::array<const float*, kTaps> cells;
          for (int64_t item = begin; item < end; ++item) {
            const int64_t panel = item / blocks;
            const int64_t row = item % blocks * kPackedDepth;
            const int64_t depth = std::min(kPackedDepth, from_.channels - row);
            for (int64_t tap = 0; tap < kTaps; ++tap) {
              const StridedMatrix matrix{weights + tap * s_.channels, filter,
                                         1};
              pack_panel((forward_ ? matrix.transposed() : matrix)
                             .from(row, panel * width_),
                         depth, columns_of(panel), taps[tap], width_);
              cells[forward_ ? tap : kTaps - 1 - tap] = taps[tap];
            }
            to_points(Square::kTaps, cells.data(), depth * width_,
                      points + panel * panel_size_ + row * width_,
                      weight_plane_);
          }
        });
  }

  // Each point's result overwrites the previous point's input, one plane back.
  void multiply_points(const float* weights, int64_t count,
                       float* points) const {
    const bool looks_ahead = kPoints3x3 * weight_plane_ > kCachedWeights;
    for (int64_t point = 0; point < kPoints3x3; ++point) {
      for (int64_t panel = 0; panel < panels_; ++panel) {
        const float* right =
            weights + point * weight_plane_ + panel * panel_size_;
        multiply({.rows = count,
                  .columns =
                      padded_to(columns_of(panel), std::min(width_, kMaxLanes)),
                  .depth = from_.channels,
                  .a = {points + (point + 1) * plane_, line_, 1},
                  .panel = right,
                  .c = points + point * plane_ + panel * width_,
                  .c_stride = line_,
                  .panel_stride = width_,
                  .ahead = {looks_ahead ? right + panel_size_ : nullptr,
                            width_ / Lookahead::kStrips,
                            panel_size_ / Lookahead::kStrips}});
      }
    }
  }

  const Sliding s_;
  const bool forward_;
  const Squares to_{Square::kOutputs, forward_ ? s_.out_size : s_.size,
                    forward_ ? s_.out_channels : s_.channels, 0,
                    forward_ ? s_.out_size : s_.size};
  const Squares from_{Square::kInputs, forward_ ? s_.size : s_.out_size,
                      forward_ ? s_.channels : s_.out_channels,
                      forward_ ? s_.window.padding
                               : Size2d(2 - s_.window.padding.height,
                                        2 - s_.window.padding.width),
                      to_.size};
  const int64_t tiles_ = count_tiles(s_.batch, to_.size);
  const int64_t line_ =
      padded_to(std::max(s_.channels, s_.out_channels), kMaxLanes);
  const int64_t plane_ = odd_lines(std::min(kChunk3x3, tiles_) * line_);
  const int64_t width_ =
      std::min(panel_width(), padded_to(to_.channels, kMaxLanes));
  const int64_t panels_ = divide_up(to_.channels, width_);
  const int64_t panel_size_ = from_.channels * width_;
  const int64_t weight_plane_ = odd_lines(panels_ * panel_size_);
};

// How the weight gradient is cut into parts. Parts with other tiles each need a
// copy of the result, and those with other channels transform some tiles twice.
struct GradientSplit {
  GradientSplit(const Sliding& s, int threads) {
    const auto tiles = static_cast<double>(count_tiles(s.batch, s.out_size));
    // The sums are four times the size of the weights.
    const int64_t most_copies =
        std::min(count_tiles(s.batch, s.out_size),
                 std::max<int64_t>(most_weight_copies(s) / 4, 2));
    double least = INFINITY;
    for (int64_t o = 1; o <= std::min<int64_t>(threads, s.out_channels); ++o) {
      for (int64_t i = 1; i * o <= threads; ++i) {
        const int64_t out = padded_to(divide_up(s.out_channels, o), kMaxLanes);
        const int64_t in = padded_to(divide_up(s.channels, i), panel_width());
        const int64_t t = std::min(threads / (i * o), most_copies);
        const double share = std::ceil(tiles / static_cast<double>(t));
        // As in `winograd_3x3_cost`.
        if (const double cost = static_cast<double>(in * out) * (share + 24) +
                                12 * share * static_cast<double>(in + out);
            cost < least) {
          least = cost;
          copies = t;
          outputs = std::min(out, s.out_channels);
          inputs = std::min(in, s.channels);
        }
      }
    }
  }

  int64_t copies = 1;
  int64_t outputs = 1, inputs = 1;  // The most channels of a part.
};

// Each thread sums its part of the gradient in the Winograd domain.
class Winograd3x3WeightGrad final : public Executable {
 public:
  explicit Winograd3x3WeightGrad(const ConvProblem& problem)
      : s_(problem.sliding) {}

  void run(std::span<void* const> operands) const override {
    const int64_t across = divide_up(s_.channels, split_.inputs);
    const int64_t blocks = across * divide_up(s_.out_channels, split_.outputs);
    const auto parts = static_cast<int>(split_.copies * blocks);
    const int64_t own_size =
        kPoints3x3 * (x_plane_ + y_plane_ + sum_plane_) + x_line_ + y_line_;
    const int64_t size = s_.out_channels * kTaps * s_.channels;
    const Buffer workspace = take_workspace(
        (parts * own_size + (split_.copies - 1) * size) * sizeof(float));
    float* copies = workspace.data<float>() + parts * own_size;
    auto* result = static_cast<float*>(operands[2]);
    for_each_dealt(parts, parts, [&](int part, int64_t /*item*/) {
      const int64_t copy = part / blocks;
      const Range in =
          Range{0, s_.channels}.chunk(part % across, split_.inputs);
      const Range out = Range{0, s_.out_channels}.chunk(part % blocks / across,
                                                        split_.outputs);
      float* sums = workspace.data<float>() + part * own_size;
      sum_tiles(operands, Piece(copy, split_.copies, tiles_), in, out, sums);
      transform_sums(sums, in, out,
                     copy == 0 ? result : copies + (copy - 1) * size);
    });
    if (split_.copies > 1) {
      add_copies(copies, split_.copies - 1, size, result);
    }
  }

 private:
  // The scratch for transformed tiles follows the sums.
  void sum_tiles(std::span<void* const> operands, Piece tiles, Range in,
                 Range out, float* sums) const {
    float* x = sums + kPoints3x3 * sum_plane_;
    float* y = x + kPoints3x3 * x_plane_;
    float* zeros = y + kPoints3x3 * y_plane_;
    std::fill_n(zeros, x_line_ + y_line_, 0.0F);
    float* gradient = static_cast<float*>(operands[0]) + out.first;
    float* images = static_cast<float*>(operands[1]) + in.first;
    const auto add_chunk = [&](int64_t first, int64_t count) {
      for (int64_t t = 0; t < count; ++t) {
        to_points(Square::kInputs, x_.cells(images, first + t, zeros).data(),
                  in.size, x + t * x_line_, x_plane_);
        to_points(Square::kOutputs, y_.cells(gradient, first + t, zeros).data(),
                  out.size, y + t * y_line_, y_plane_);
      }
      for (int64_t point = 0; point < kPoints3x3; ++point) {
        multiply({.rows = out.size,
                  .columns = in.size,
                  .depth = count,
                  .a = {y + point * y_plane_, 1, y_line_},
                  .panel = x + point * x_plane_,
                  .c = sums + point * sum_plane_,
                  .c_stride = sum_line_,
                  .accumulate = first > tiles.first,
                  .panel_stride = x_line_,
                  .panel_spacing = width_});
      }
    };
    for_each_chunk(tiles.first, tiles.first + tiles.size, chunk_, add_chunk);
  }

  // A row stride for `channels`. Long rows are padded to avoid cache conflicts.
  static int64_t line_of(int64_t channels) {
    return channels > 4 * kMaxLanes ? odd_lines(channels)
                                    : padded_to(channels, kMaxLanes);
  }

  void transform_sums(const float* sums, Range in, Range out,
                      float* weights) const {
    std::array<float*, kTaps> cells;
    for (int64_t row = 0; row < out.size; ++row) {
      for (int64_t tap = 0; tap < kTaps; ++tap) {
        cells[tap] = weights + ((out.first + row) * kTaps + tap) * s_.channels +
                     in.first;
      }
      from_points(Square::kTaps, sums + row * sum_line_, sum_plane_, in.size,
                  cells.data());
    }
  }

  const Sliding s_;
  const Squares x_{Square::kInputs, s_.size, s_.channels, s_.window.padding,
                   s_.out_size};
  const Squares y_{Square::kOutputs, s_.out_size, s_.out_channels, 0,
                   s_.out_size};
  const int64_t tiles_ = count_tiles(s_.batch, s_.out_size);
  const GradientSplit split_{s_, count_parts(INT32_MAX, cost_of(s_))};
  // Each chunk passes over all the sums, so wide layers take longer ones.
  const int64_t chunk_ = std::min(
      tiles_, std::max(kChunk3x3, std::min(split_.inputs, split_.outputs) / 2));
  const int64_t width_ = panel_width();
  const int64_t x_line_ = line_of(split_.inputs);
  const int64_t y_line_ = line_of(split_.outputs);
  const int64_t sum_line_ = padded_to(split_.inputs, kMaxLanes);
  const int64_t x_plane_ = odd_lines(chunk_ * x_line_);
  const int64_t y_plane_ = odd_lines(chunk_ * y_line_);
  const int64_t sum_plane_ = odd_lines(split_.outputs * sum_line_);
};

}  // namespace

bool fits_winograd_3x3(const Sliding& s) {
  return fits_winograd(s) && s.window.kernel == Size2d(3) &&
         s.channels * s.out_channels <= kMaxChannelPairs;
}

// In the units of `winograd_cost`. Transforming a value costs about 12 per
// point, and transforming the weights about as much as using them on 24 tiles.
double winograd_3x3_cost(const Sliding& s) {
  const auto tiles = static_cast<double>(count_tiles(s.batch, s.out_size));
  const auto in = static_cast<double>(padded_to(s.channels, kMaxLanes));
  const auto out = static_cast<double>(padded_to(s.out_channels, kMaxLanes));
  return kPoints3x3 * (in * out * (tiles + 24) + 12 * tiles * (in + out));
}

std::unique_ptr<Executable> prepare_winograd_3x3_conv(
    const ConvProblem& problem) {
  if (problem.op == Op::kConvWeightGrad) {
    return std::make_unique<Winograd3x3WeightGrad>(problem);
  }
  return std::make_unique<Winograd3x3>(problem);
}

}  // namespace tandem::internal::cpu
