// In the Winograd domain, a convolution is one matrix product for each point:
//
//   Y[tiles, out] = X[tiles, in] W[in, out]
//
// and its gradients are the other two products of the same three matrices.
// Transformed weights are up to 16 times larger, so they are never held whole:
// each panel is made just before its use. Each thread takes whole images.
#include <algorithm>

#include "tensor/cpu/conv/conv.h"
#include "tensor/cpu/conv/winograd_tiles.h"
#include "tensor/cpu/parallel.h"
#include "tensor/cpu/process/host_memory.h"

namespace tandem::internal::cpu {
namespace {

// Enough tiles to pay for making a panel, and few enough to stay in the cache.
constexpr int64_t kChunk = 36;

WinogradAxis axis_of(const Sliding& s, size_t axis) {
  return {s.out_size[axis], s.window.kernel[axis] / s.window.stride[axis]};
}

class WinogradConv final : public Executable {
 public:
  explicit WinogradConv(const ConvProblem& problem) : p_(problem) {}

  void run(std::span<void* const> operands) const override {
    const bool sums_weights = p_.op == Op::kConvWeightGrad;
    const int64_t packed_size = phases_ * blocks_ * taps_ * block_size_;
    const int64_t own_size = points_ * (x_plane_ + y_plane_) + scratch_size_;
    auto* weights = static_cast<float*>(operands[p_.weight]);
    // Each thread has its own weight gradient. The last thread's borrows the
    // result's memory if it fits, and is moved once the tiles' memory is free.
    const bool borrows = sums_weights &&
                         packed_size == s_.out_channels * filter_ &&
                         packed_size <= parts_ * own_size;
    const int copies = sums_weights ? parts_ - int{borrows} : 1;
    const Buffer workspace = take_workspace(
        (parts_ * own_size + copies * packed_size) * sizeof(float));
    const auto own = [&](int part) {
      return workspace.data<float>() + part * own_size;
    };
    float* borrowed = weights;
    const auto packed = [&](int part) {
      const int copy = sums_weights ? part : 0;
      return copy < copies ? own(parts_) + copy * packed_size : borrowed;
    };
    // `mix` also reads the unwritten part of a short block, where leftover
    // subnormals could be slow.
    if (columns_ % width_ != 0 || depth_ % block_depth_ != 0) {
      std::fill_n(workspace.data(), workspace.bytes(), std::byte{});
    }
    if (!sums_weights) {
      for_each_tap_block(
          [&](int64_t place, int64_t offset, const Block& block) {
            pack_panel(forward_ ? StridedMatrix{weights + offset, 1, filter_}
                                : StridedMatrix{weights + offset, filter_, 1},
                       block.depth, block.columns, packed(0) + place, width_);
          });
    }
    for_each_part(parts_, s_.batch, [&](int part, int64_t begin, int64_t end) {
      const Work work{static_cast<float*>(operands[p_.input]),
                      static_cast<float*>(operands[p_.output]),
                      packed(part),
                      own(part),
                      own(part) + points_ * x_plane_,
                      own(part) + points_ * (x_plane_ + y_plane_)};
      run_images(work, begin, end);
    });
    if (borrows) {
      borrowed = own(0);
      std::copy_n(weights, packed_size, borrowed);
    }
    if (sums_weights) {
      for_each_tap_block(
          [&](int64_t place, int64_t offset, const Block& block) {
            for (int64_t k = 0; k < block.depth; ++k) {
              for (int part = 0; part < parts_; ++part) {
                mix({{&kOne, 0, 0},
                     1,
                     1,
                     block.columns,
                     packed(part) + place + k * width_,
                     0,
                     weights + offset + k * filter_,
                     0,
                     part > 0});
              }
            }
          });
    }
  }

 private:
  static constexpr float kOne = 1;

  // One thread's memory.
  struct Work {
    float *input, *output;
    float* packed;  // The weights or their gradient, as [phase, block, tap].
    float *x, *y;   // A chunk of tiles, in the Winograd domain.
    float* scratch;
  };

  // A panel of W, or for the gradients of its transpose.
  struct Block {
    int64_t first_row, depth, first_column, columns;
  };

  Block block_of(int64_t number) const {
    const int64_t row = number % depth_blocks_ * block_depth_;
    const int64_t column = number / depth_blocks_ * width_;
    return {row, std::min(block_depth_, depth_ - row), column,
            std::min(width_, columns_ - column)};
  }

  // Calls visit(offset in the packed weights, offset in the weights, block).
  template <class Visit>
  void for_each_tap_block(Visit visit) const {
    for_each_part(
        parts_, phases_ * blocks_ * taps_,
        [&](int, int64_t begin, int64_t end) {
          for (int64_t item = begin; item < end; ++item) {
            const Block block = block_of(item / taps_ % blocks_);
            const int64_t row =
                item % taps_ / across_.taps * phases_ + item / taps_ / blocks_;
            const int64_t tap =
                (row * across_.taps + item % across_.taps) * x_.width();
            visit(item * block_size_,
                  tap + (forward_
                             ? block.first_column * filter_ + block.first_row
                             : block.first_row * filter_ + block.first_column),
                  block);
          }
        });
  }

  void run_images(const Work& work, int64_t begin, int64_t end) const {
    const int64_t per_image = down_.tiles * across_.tiles;
    const int64_t image = s_.pixels() * s_.channels;
    if (p_.op == Op::kConvInputGrad &&
        (x_.overlap() || !windows_cover_input())) {
      std::fill(work.input + begin * image, work.input + end * image, 0.0F);
    }
    for_each_chunk(begin * per_image, end * per_image, chunk_,
                   [&](int64_t first, int64_t count) {
                     run_chunk(work, first, count,
                               /*is_first=*/first == begin * per_image);
                   });
  }

  bool windows_cover_input() const {
    const auto covers = [&](size_t axis) {
      return s_.source(axis, s_.out_size[axis] - 1, s_.window.kernel[axis]) >=
             s_.size[axis];
    };
    return covers(0) && covers(1);
  }

  void run_chunk(const Work& work, int64_t first, int64_t count,
                 bool is_first) const {
    for (int64_t t = 0; !forward_ && t < count; ++t) {
      y_.to_points(work.output, first + t, 0, work.y + t * y_.width(), y_plane_,
                   work.scratch);
    }
    for (int64_t phase = 0; phase < phases_; ++phase) {
      for (int64_t t = 0; p_.op != Op::kConvInputGrad && t < count; ++t) {
        x_.to_points(work.input, first + t, phase, work.x + t * x_.width(),
                     x_plane_, work.scratch);
      }
      for (int64_t i = 0; i < down_.points; ++i) {
        for (int64_t number = 0; number < blocks_; ++number) {
          float* taps =
              work.packed + (phase * blocks_ + number) * taps_ * block_size_;
          if (p_.op == Op::kConvWeightGrad) {
            sum_weights(work, count, i, block_of(number), taps,
                        /*accumulate=*/!is_first || i > 0);
          } else {
            apply_weights(work, count, i, block_of(number), taps,
                          /*accumulate=*/forward_ && phase > 0);
          }
        }
      }
      for (int64_t t = 0; p_.op == Op::kConvInputGrad && t < count; ++t) {
        x_.from_points(work.x + t * x_.width(), x_plane_, first + t, phase,
                       work.input, work.scratch);
      }
    }
    for (int64_t t = 0; forward_ && t < count; ++t) {
      y_.from_points(work.y + t * y_.width(), y_plane_, first + t, 0,
                     work.output, work.scratch);
    }
  }

  // These two do one block, for row `i` of the points.
  void apply_weights(const Work& work, int64_t count, int64_t i,
                     const Block& block, const float* taps,
                     bool accumulate) const {
    const int64_t line = across_.taps * block_size_;
    float* halfway = work.scratch;
    float* panel = work.scratch + line;
    mix({down_.g().from(i, 0), 1, down_.taps, line, taps, line, halfway, 0});
    for (int64_t j = 0; j < across_.points; ++j) {
      mix({across_.g().from(j, 0), 1, across_.taps, block.depth * width_,
           halfway, block_size_, panel, 0});
      float* x = work.x + (i * across_.points + j) * x_plane_;
      float* y = work.y + (i * across_.points + j) * y_plane_;
      multiply({count,
                block.columns,
                block.depth,
                {(forward_ ? x : y) + block.first_row, depth_, 1},
                panel,
                (forward_ ? y : x) + block.first_column,
                columns_,
                accumulate || block.first_row > 0,
                width_});
    }
  }

  void sum_weights(const Work& work, int64_t count, int64_t i,
                   const Block& block, float* taps, bool accumulate) const {
    const int64_t line = across_.taps * block_size_;
    float* halfway = work.scratch;
    float* panels = work.scratch + line;
    for (int64_t j = 0; j < across_.points; ++j) {
      const float* x = work.x + (i * across_.points + j) * x_plane_;
      const float* y = work.y + (i * across_.points + j) * y_plane_;
      multiply({block.depth,
                block.columns,
                count,
                {y + block.first_row, 1, depth_},
                x + block.first_column,
                panels + j * block_size_,
                width_,
                /*accumulate=*/false,
                /*panel_stride=*/columns_});
    }
    mix({across_.g().transposed(), across_.taps, across_.points, block_size_,
         panels, block_size_, halfway, block_size_});
    mix({down_.g().transposed().from(0, i), down_.taps, 1, line, halfway, 0,
         taps, line, accumulate});
  }

  // The most tiles that a thread takes at once.
  int64_t chunk_size() const {
    const int64_t tiles =
        divide_up(s_.batch, parts_) * down_.tiles * across_.tiles;
    return divide_up(tiles, divide_up(tiles, kChunk));
  }

  const ConvProblem p_;
  const Sliding& s_ = p_.sliding;
  const bool forward_ = p_.op == Op::kConv;
  const WinogradAxis down_ = axis_of(s_, 0);
  const WinogradAxis across_ = axis_of(s_, 1);
  const Tiles x_{Tiles::kInput, s_, down_, across_};
  const Tiles y_{Tiles::kOutput, s_, down_, across_};

  const int64_t phases_ = s_.window.stride.height;
  const int64_t points_ = down_.points * across_.points;
  const int64_t taps_ = down_.taps * across_.taps;
  const int64_t filter_ = s_.taps() * s_.channels;
  const int parts_ = count_parts(
      s_.batch, s_.batch* s_.out_pixels() * filter_ / 8 * s_.out_channels);
  const int64_t chunk_ = chunk_size();
  const int64_t x_plane_ = odd_lines(chunk_ * x_.width());
  const int64_t y_plane_ = odd_lines(chunk_ * y_.width());

  // The matrix that is cut into blocks is [depth_, columns_].
  const int64_t depth_ = (forward_ ? x_ : y_).width();
  const int64_t columns_ = (forward_ ? y_ : x_).width();
  const int64_t width_ =
      std::min(panel_width(), padded_to(columns_, kMaxLanes));
  // A block, and what it is made from or goes to, stay in the first-level
  // cache.
  const int64_t depth_blocks_ =
      divide_up(depth_, p_.op == Op::kConvWeightGrad ? 18 : 64);
  const int64_t block_depth_ = divide_up(depth_, depth_blocks_);
  const int64_t block_size_ = block_depth_ * width_;
  const int64_t blocks_ = depth_blocks_ * divide_up(columns_, width_);
  const int64_t scratch_size_ = padded_to(
      std::max({x_.scratch_size(), y_.scratch_size(),
                (across_.taps +
                 (p_.op == Op::kConvWeightGrad ? across_.points : 1)) *
                    block_size_}),
      kMaxLanes);
};

}  // namespace

bool fits_winograd(const Sliding& s) {
  const Window& w = s.window;
  return w.groups == 1 && w.dilation == Size2d(1) &&
         ((w.kernel == Size2d(3) && w.stride == Size2d(1)) ||
          (w.kernel == Size2d(4) && w.stride == Size2d(2)));
}

// The unit is one multiply-add of an efficient matmul. One in a transform costs
// about two, and making a panel about as much as using it on six tiles. Adding
// up the threads' weight gradients costs about as much as 28.
double winograd_cost(Op op, const Sliding& s) {
  const WinogradAxis down = axis_of(s, 0);
  const WinogradAxis across = axis_of(s, 1);
  const auto tiles = static_cast<double>(s.batch * down.tiles * across.tiles);
  const auto in = static_cast<double>(s.channels * s.window.stride.height *
                                      s.window.stride.width);
  const auto out = static_cast<double>(s.out_channels);
  const double panels =
      6 * std::max(tiles / kChunk, 2.0) + (op == Op::kConvWeightGrad ? 28 : 0);
  return static_cast<double>(down.points * across.points) *
         (in * out * (tiles + panels) +
          2 * tiles * (in + out) *
              static_cast<double>(down.points + across.points));
}

std::unique_ptr<Executable> prepare_winograd_conv(const ConvProblem& problem) {
  return std::make_unique<WinogradConv>(problem);
}

}  // namespace tandem::internal::cpu
