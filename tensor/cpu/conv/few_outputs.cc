// A convolution with too few output channels to fill a vector, such as one that
// produces an RGB image.
#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "tensor/cpu/conv/conv.h"
#include "tensor/cpu/matmul/panel.h"
#include "tensor/cpu/parallel.h"
#include "tensor/cpu/process/host_memory.h"

namespace tandem::internal::cpu {
namespace {

// Each output row is one matmul, with columns (kernel column, output channel)
// and depth (kernel row, input channel). That gives each input pixel's *shares*
// of its neighbours' outputs, which are then added up.
class FewOutputsConv final : public Executable {
 public:
  explicit FewOutputsConv(const ConvProblem& problem) : s_(problem.sliding) {}

  void run(std::span<void* const> operands) const override {
    const int64_t rows = s_.batch * s_.out_size.height;
    const int parts =
        count_parts(rows, rows * s_.size.width * depth_ * line_ / 8);
    const int64_t own_size = s_.size.width * line_;
    const Buffer workspace =
        take_workspace((depth_ * line_ + parts * own_size) * sizeof(float));
    auto* weights = workspace.data<float>();
    pack_weights(static_cast<const float*>(operands[1]), weights);
    for_each_part(parts, rows, [&](int part, int64_t begin, int64_t end) {
      float* shares = weights + depth_ * line_ + part * own_size;
      for (int64_t row = begin; row < end; ++row) {
        find_shares(static_cast<const float*>(operands[0]), weights, row,
                    shares);
        add_shares(shares, static_cast<float*>(operands[2]) +
                               row * s_.out_size.width * s_.out_channels);
      }
    });
  }

 private:
  // Packs to [kernel row, input channel] by [kernel column, output channel].
  void pack_weights(const float* weights, float* packed) const {
    const int64_t across = s_.window.kernel.width;
    std::fill_n(packed, depth_ * line_, 0.0F);
    for (int64_t out = 0; out < s_.out_channels; ++out) {
      for (int64_t tap = 0; tap < s_.taps(); ++tap) {
        float* to = packed + tap / across * s_.channels * line_ +
                    tap % across * s_.out_channels + out;
        for (int64_t c = 0; c < s_.channels; ++c) {
          to[c * line_] = *weights++;
        }
      }
    }
  }

  void find_shares(const float* input, const float* weights, int64_t row,
                   float* shares) const {
    const int64_t top = s_.source(0, row % s_.out_size.height, 0);
    const int64_t first = std::max<int64_t>(-top, 0);
    const int64_t end = std::min(s_.window.kernel.height, s_.size.height - top);
    const int64_t input_line = s_.size.width * s_.channels;
    const int64_t y = row / s_.out_size.height * s_.size.height + top + first;
    multiply(
        {.rows = s_.size.width,
         .columns = padded_to(columns_, std::min(panel_width_ / 2, kMaxLanes)),
         .depth = s_.channels,
         .a = {input + y * input_line, s_.channels, 1},
         .panel = weights + first * s_.channels * line_,
         .c = shares,
         .c_stride = line_,
         .panel_stride = line_,
         .runs = end - first,
         .run_stride = input_line,
         .panel_spacing = panel_width_});
  }

  void add_shares(const float* shares, float* output) const {
    const int64_t outs = s_.out_channels;
    for (int64_t x = 0; x < s_.out_size.width; ++x) {
      const int64_t left = s_.source(1, x, 0);
      const int64_t first = std::max<int64_t>(-left, 0);
      const int64_t end =
          std::min(s_.window.kernel.width, s_.size.width - left);
      for (int64_t out = 0; out < outs; ++out) {
        float sum = 0;
        for (int64_t tap = first; tap < end; ++tap) {
          sum += shares[(left + tap) * line_ + tap * outs + out];
        }
        *output++ = sum;
      }
    }
  }

  const Sliding s_;
  const int64_t panel_width_ = panel_width();
  const int64_t depth_ = s_.window.kernel.height * s_.channels;
  const int64_t columns_ = s_.window.kernel.width * s_.out_channels;
  const int64_t line_ = padded_to(columns_, kMaxLanes);
};

// Both gradients. Seen from its output, the op is a convolution from a few
// channels with filters rotated by 180 degrees, which thin.cc can run.
class MirroredConv final : public Executable {
 public:
  explicit MirroredConv(const ConvProblem& problem)
      : problem_(problem),
        sums_weights_(problem.op == Op::kConvWeightGrad),
        thin_(prepare_thin_conv(mirror(problem))) {}

  void run(std::span<void* const> operands) const override {
    const Buffer workspace = take_workspace(s_.out_channels * s_.taps() *
                                            s_.channels * sizeof(float));
    auto* mirrored = workspace.data<float>();
    auto* weights = static_cast<float*>(operands[sums_weights_ ? 2 : 1]);
    if (sums_weights_) {
      thin_->run(std::array<void*, 3>{operands[0], operands[1], mirrored});
      bool has_nan = false;
      for_each_weight([&](int64_t own, int64_t other) {
        weights[own] = mirrored[other];
        has_nan |= std::isnan(weights[own]);
      });
      // Every input pixel meets every tap here, if only through the zeros that
      // pad the gradient. That is harmless unless the pixel is not finite.
      if (has_nan) {
        prepare_gathered_conv(problem_)->run(operands);
      }
    } else {
      for_each_weight(
          [&](int64_t own, int64_t other) { mirrored[other] = weights[own]; });
      thin_->run(std::array<void*, 3>{operands[0], mirrored, operands[2]});
    }
  }

 private:
  static ConvProblem mirror(ConvProblem problem) {
    Sliding& s = problem.sliding;
    s.window.padding = {s.window.kernel.height - 1 - s.window.padding.height,
                        s.window.kernel.width - 1 - s.window.padding.width};
    std::swap(s.channels, s.out_channels);
    std::swap(s.size, s.out_size);
    std::swap(problem.input, problem.output);
    if (problem.op == Op::kConvInputGrad) {
      problem.op = Op::kConv;
    }
    return problem;
  }

  // Calls visit(offset among the weights, offset among the mirrored ones).
  template <class Visit>
  void for_each_weight(Visit visit) const {
    int64_t own = 0;
    for (int64_t out = 0; out < s_.out_channels; ++out) {
      for (int64_t tap = s_.taps() - 1; tap >= 0; --tap) {
        for (int64_t c = 0; c < s_.channels; ++c) {
          visit(own++, (c * s_.taps() + tap) * s_.out_channels + out);
        }
      }
    }
  }

  const ConvProblem problem_;
  const Sliding& s_ = problem_.sliding;
  const bool sums_weights_;
  const std::unique_ptr<Executable> thin_;
};

}  // namespace

bool fits_few_outputs(const Sliding& s) {
  const Window& w = s.window;
  return w.groups == 1 && w.stride == Size2d(1) && w.dilation == Size2d(1) &&
         w.padding.height < w.kernel.height && w.padding.width < w.kernel.width;
}

std::unique_ptr<Executable> prepare_few_outputs_conv(
    const ConvProblem& problem) {
  if (problem.op == Op::kConv) {
    return std::make_unique<FewOutputsConv>(problem);
  }
  return std::make_unique<MirroredConv>(problem);
}

}  // namespace tandem::internal::cpu
