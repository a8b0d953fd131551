// A convolution with few input channels, or its weight gradient. In an
// explicitly padded image, each row of a window is contiguous, so a matrix
// product can read the windows in place.
#include <algorithm>

#include "tensor/cpu/conv/conv.h"
#include "tensor/cpu/matmul/panel.h"
#include "tensor/cpu/parallel.h"
#include "tensor/cpu/process/host_memory.h"

namespace tandem::internal::cpu {
namespace {

class ThinConv final : public Executable {
 public:
  explicit ThinConv(const ConvProblem& problem) : p_(problem) {}

  void run(std::span<void* const> operands) const override {
    const auto* input = static_cast<const float*>(operands[p_.input]);
    auto* weights = static_cast<float*>(operands[p_.weight]);
    auto* output = static_cast<float*>(operands[p_.output]);
    const int64_t bands = divide_up(s_.out_size.height, band_);
    const int parts =
        count_parts(std::min(s_.batch * bands, most_weight_copies(s_)),
                    s_.batch * s_.out_pixels() * (s_.out_channels + filter_));
    const int64_t panels_size =
        divide_up(s_.out_channels, width_) * filter_ * width_;
    const int64_t padded_size = padded_to(rows_for(band_) * line_, kMaxLanes);
    const int64_t own_size =
        panels_size + padded_size +
        (packs_gradient_ ? band_ * s_.out_size.width * width_ : 0);
    const Buffer workspace = take_workspace(parts * own_size * sizeof(float));

    for_each_part(
        parts, s_.batch * bands, [&](int part, int64_t begin, int64_t end) {
          float* panels = workspace.data<float>() + part * own_size;
          float* padded = panels + panels_size;
          std::fill_n(panels, panels_size + padded_size, 0.0F);
          for (int64_t out = 0; forward_ && out < s_.out_channels;
               out += width_) {
            pack_panel({weights + out * filter_, 1, filter_}, filter_,
                       columns_from(out), panels + out * filter_);
          }
          for (int64_t item = begin; item < end; ++item) {
            const int64_t image = item / bands;
            const int64_t top = item % bands * band_;
            const int64_t rows = std::min(band_, s_.out_size.height - top);
            pad(input + image * s_.pixels() * s_.channels, top, rows, padded);
            float* band =
                output + (image * s_.out_pixels() + top * s_.out_size.width) *
                             s_.out_channels;
            for (int64_t out = 0; out < s_.out_channels; out += width_) {
              forward_
                  ? convolve(padded, rows, columns_from(out),
                             panels + out * filter_, band + out)
                  : correlate(padded, rows, columns_from(out), band + out,
                              panels + out * filter_, padded + padded_size);
            }
          }
        });
    for (int64_t i = 0; !forward_ && i < s_.out_channels * filter_; ++i) {
      const int64_t out = i / filter_;
      const float* sums = workspace.data<float>() +
                          (out / width_ * filter_ + i % filter_) * width_ +
                          out % width_;
      weights[i] = sums[0];
      for (int part = 1; part < parts; ++part) {
        weights[i] += sums[part * own_size];
      }
    }
  }

 private:
  int64_t columns_from(int64_t out) const {
    return std::min(width_, s_.out_channels - out);
  }
  int64_t rows_for(int64_t out_rows) const {
    return (out_rows - 1) * s_.window.stride.height + s_.window.kernel.height;
  }

  // The padding at the sides is never written, and stays zero.
  void pad(const float* image, int64_t top, int64_t out_rows,
           float* padded) const {
    const int64_t values = s_.size.width * s_.channels;
    for (int64_t row = 0; row < rows_for(out_rows); ++row) {
      float* to = padded + row * line_ + s_.window.padding.width * s_.channels;
      if (const int64_t y = s_.source(0, top, row);
          y >= 0 && y < s_.size.height) {
        std::copy_n(image + y * values, values, to);
      } else {
        std::fill_n(to, values, 0.0F);
      }
    }
  }

  void convolve(const float* padded, int64_t rows, int64_t columns,
                const float* panel, float* band) const {
    for (int64_t y = 0; y < rows; ++y) {
      multiply({.rows = s_.out_size.width,
                .columns = columns,
                .depth = run_,
                .a = {padded + y * s_.window.stride.height * line_, step_, 1},
                .panel = panel,
                .c = band + y * s_.out_size.width * s_.out_channels,
                .c_stride = s_.out_channels,
                .runs = s_.window.kernel.height,
                .run_stride = line_});
    }
  }

  void correlate(const float* padded, int64_t rows, int64_t columns,
                 const float* gradient, float* sums, float* scratch) const {
    if (packs_gradient_) {
      pack_panel({gradient, s_.out_channels, 1}, rows * s_.out_size.width,
                 columns, scratch);
    }
    for (int64_t i = 0; i < s_.window.kernel.height; ++i) {
      multiply({.rows = run_,
                .columns = columns,
                .depth = s_.out_size.width,
                .a = {padded + i * line_, 1, step_},
                .panel = packs_gradient_ ? scratch : gradient,
                .c = sums + i * run_ * width_,
                .c_stride = width_,
                .accumulate = true,
                .panel_stride = packs_gradient_ ? width_ : s_.out_channels,
                .runs = rows,
                .run_stride = s_.window.stride.height * line_});
    }
  }

  const ConvProblem p_;
  const Sliding& s_ = p_.sliding;
  const bool forward_ = p_.op == Op::kConv;
  const bool packs_gradient_ = !forward_ && s_.out_channels % kMaxLanes != 0;
  const int64_t width_ = panel_width();
  const int64_t filter_ = s_.taps() * s_.channels;
  const int64_t run_ = s_.window.kernel.width * s_.channels;
  const int64_t step_ = s_.window.stride.width * s_.channels;
  const int64_t line_ =
      (s_.size.width + 2 * s_.window.padding.width) * s_.channels;
  // Output rows per band, so that their gradient stays in the L1 cache.
  const int64_t band_ = std::clamp<int64_t>(kPanelDepth / s_.out_size.width, 1,
                                            s_.out_size.height);
};

}  // namespace

std::unique_ptr<Executable> prepare_thin_conv(const ConvProblem& problem) {
  return std::make_unique<ThinConv>(problem);
}

}  // namespace tandem::internal::cpu
