// A weight gradient as one matrix product, whose depth is all the output
// pixels:
//
//   W's gradient[output channels, taps * channels] = (output gradient)' patches
//
// The patch matrix (im2col) is never stored. A product must pack its right
// operand anyway, and here that copies straight from the images.
#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "tensor/cpu/conv/conv.h"
#include "tensor/cpu/matmul/blocked.h"
#include "tensor/cpu/matmul/panel.h"
#include "tensor/cpu/parallel.h"
#include "tensor/cpu/process/host_memory.h"

namespace tandem::internal::cpu {
namespace {

// Channels are copied this many at a time, or twice as many. No panel is
// narrower.
constexpr int64_t kMinUnit = 8;
// A block of patches stays in the second-level cache.
constexpr int64_t kBlockPixels = 192;
constexpr int64_t kBlockColumns = 256;

class PatchesWeightGrad final : public Executable {
 public:
  explicit PatchesWeightGrad(const ConvProblem& problem)
      : s_(problem.sliding) {}

  void run(std::span<void* const> operands) const override {
    const int64_t size = s_.out_channels * filter_;
    const int parts = count_parts(INT32_MAX, size / 8 * pixels_);
    const ProductSplit shares(s_.out_channels, filter_, pixels_, parts,
                              /*may_cut_depth=*/true);
    const int64_t spares = shares.depth_parts() - 1;
    const int64_t own_size =
        panels_size_ + divide_up(s_.out_channels, kStripRows) * strip_spacing_;
    const Buffer workspace =
        take_workspace((parts * own_size + spares * size) * sizeof(float));
    float* copies = workspace.data<float>() + parts * own_size;
    auto* result = static_cast<float*>(operands[2]);
    for_each_part(parts, parts, [&](int part, int64_t, int64_t) {
      run_share(shares[part], static_cast<const float*>(operands[0]),
                static_cast<const float*>(operands[1]),
                spares > 0 && part > 0 ? copies + (part - 1) * size : result,
                workspace.data<float>() + part * own_size);
    });
    if (spares > 0) {
      add_copies(copies, spares, size, result);
    }
  }

 private:
  void run_share(const ProductShare& share, const float* gradient,
                 const float* input, float* result, float* panels) const {
    const auto [rows, columns, depth] = share;
    if (rows.size == 0 || columns.size == 0) {
      return;
    }
    float* strips = panels + panels_size_;
    const StridedMatrix left{gradient + rows.first, 1, s_.out_channels};
    const int64_t layers = divide_up(depth.size, kBlockPixels);
    for (int64_t layer = 0; layer < layers; ++layer) {
      const Piece piece(layer, layers, depth.size);
      const Range pixels{depth.first + piece.first, piece.size};
      pack_strips(left.from(0, pixels.first), rows.size, pixels.size, strips,
                  strip_spacing_);
      for (int64_t column = columns.first; column < columns.end();
           column += kBlockColumns) {
        const Range block{column,
                          std::min(kBlockColumns, columns.end() - column)};
        if (std::gcd(s_.channels, width_) >= 2 * kMinUnit) {
          pack_patches<2 * kMinUnit>(input, pixels, block, panels);
        } else {
          pack_patches<kMinUnit>(input, pixels, block, panels);
        }
        for (int64_t row = 0; row < rows.size; row += kStripRows) {
          multiply(
              {.rows = std::min(kStripRows, rows.size - row),
               .columns = block.size,
               .depth = pixels.size,
               .a = {strips + row / kStripRows * strip_spacing_, 1, kStripRows},
               .panel = panels,
               .c = result + (rows.first + row) * filter_ + column,
               .c_stride = filter_,
               .accumulate = layer > 0,
               .panel_spacing = panel_spacing_});
        }
      }
    }
  }

  template <int64_t kUnit>
  void pack_patches(const float* input, Range pixels, Range columns,
                    float* panels) const {
    // The position of each kUnit columns in the window, and in the panels.
    struct Unit {
      int64_t down, across, from, to;
    };
    std::array<Unit, kBlockColumns / kUnit> units;
    // A unit past the last column reads zeros, which pad the last vector.
    const int64_t count = padded_to(columns.size, kMaxLanes) / kUnit;
    const Window& w = s_.window;
    for (int64_t i = 0; i < count; ++i) {
      const int64_t column = columns.first + i * kUnit;
      const int64_t tap = column / s_.channels;
      const int64_t down = column < filter_
                               ? tap / w.kernel.width * w.dilation.height
                               : INT32_MIN;
      const int64_t across = tap % w.kernel.width * w.dilation.width;
      units[i] = {down, across,
                  column < filter_
                      ? (down * s_.size.width + across) * s_.channels +
                            column % s_.channels
                      : 0,
                  i * kUnit / width_ * panel_spacing_ + i * kUnit % width_};
    }
    static constexpr float kZeros[kUnit] = {};
    const auto height = static_cast<uint64_t>(s_.size.height);
    const auto width = static_cast<uint64_t>(s_.size.width);
    const int64_t lowest =
        s_.size.height - 1 - (w.kernel.height - 1) * w.dilation.height;
    const int64_t rightmost =
        s_.size.width - 1 - (w.kernel.width - 1) * w.dilation.width;
    for (int64_t pixel = pixels.first; pixel < pixels.end();
         ++pixel, panels += width_) {
      const int64_t row = pixel / s_.out_size.width;
      const int64_t top = s_.source(0, row % s_.out_size.height, 0);
      const int64_t left = s_.source(1, pixel % s_.out_size.width, 0);
      const int64_t corner =
          ((row / s_.out_size.height * s_.size.height + top) * s_.size.width +
           left) *
          s_.channels;
      const bool is_all_inside =
          top >= 0 && top <= lowest && left >= 0 && left <= rightmost;
      int64_t i = 0;
      for (; is_all_inside && i < columns.size / kUnit; ++i) {
        std::memcpy(panels + units[i].to, input + (corner + units[i].from),
                    sizeof kZeros);
      }
      for (; i < count; ++i) {
        const Unit& unit = units[i];
        const bool is_inside =
            static_cast<uint64_t>(top + unit.down) < height &&
            static_cast<uint64_t>(left + unit.across) < width;
        std::memcpy(panels + unit.to,
                    is_inside ? input + (corner + unit.from) : kZeros,
                    sizeof kZeros);
      }
    }
  }

  const Sliding s_;
  const int64_t filter_ = s_.taps() * s_.channels;
  const int64_t pixels_ = s_.batch * s_.out_pixels();
  const int64_t width_ = panel_width();
  const int64_t depth_ = std::min(kBlockPixels, pixels_);
  const int64_t panel_spacing_ = packed_spacing(depth_, width_);
  const int64_t strip_spacing_ = packed_spacing(depth_, kStripRows);
  const int64_t panels_size_ =
      divide_up(std::min(kBlockColumns, padded_to(filter_, kMaxLanes)),
                width_) *
      panel_spacing_;
};

}  // namespace

bool fits_patches(const ConvProblem& problem) {
  const Sliding& s = problem.sliding;
  return problem.op == Op::kConvWeightGrad && s.window.groups == 1 &&
         s.channels % kMinUnit == 0;
}

std::unique_ptr<Executable> prepare_patches_conv(const ConvProblem& problem) {
  return std::make_unique<PatchesWeightGrad>(problem);
}

}  // namespace tandem::internal::cpu
