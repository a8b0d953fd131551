// A float64 convolution whose groups have one input channel each, as plain
// loops with the channels innermost. A product would fill one lane of its
// vectors.
#include <algorithm>

#include "tensor/cpu/conv/conv.h"
#include "tensor/cpu/parallel.h"
#include "tensor/cpu/process/host_memory.h"

namespace tandem::internal::cpu {
namespace {

class ChannelwiseConv final : public Executable {
 public:
  explicit ChannelwiseConv(const ConvProblem& problem) : p_(problem) {}

  // Each thread has the weights, or its sums of their gradient, by taps.
  void run(std::span<void* const> operands) const override {
    auto* weights = static_cast<double*>(operands[p_.weight]);
    const bool sums = p_.op == Op::kConvWeightGrad;
    const int64_t size = s_.taps() * s_.out_channels;
    const int parts = count_parts(s_.batch, s_.batch * s_.out_pixels() * size);
    const Buffer workspace = take_workspace(parts * size * sizeof(double));
    const auto place = [&](int part, int64_t i) -> double& {
      return workspace
          .data<double>()[part * size + i % s_.taps() * s_.out_channels +
                          i / s_.taps()];
    };
    for_each_part(parts, s_.batch, [&](int part, int64_t begin, int64_t end) {
      for (int64_t i = 0; i < size; ++i) {
        place(part, i) = sums ? 0 : weights[i];
      }
      for (int64_t n = begin; n < end; ++n) {
        run_image(static_cast<double*>(operands[p_.input]) +
                      n * s_.pixels() * s_.channels,
                  &place(part, 0),
                  static_cast<double*>(operands[p_.output]) +
                      n * s_.out_pixels() * s_.out_channels);
      }
    });
    for (int64_t i = 0; sums && i < size; ++i) {
      weights[i] = 0;
      for (int part = 0; part < parts; ++part) {
        weights[i] += place(part, i);
      }
    }
  }

 private:
  void run_image(double* input, double* taps, double* output) const {
    if (p_.op == Op::kConv) {
      std::fill_n(output, s_.out_pixels() * s_.out_channels, 0.0);
      for_each_term(input, taps, output,
                    [](double x, double w, double& y) { y += x * w; });
    } else if (p_.op == Op::kConvInputGrad) {
      std::fill_n(input, s_.pixels() * s_.channels, 0.0);
      for_each_term(input, taps, output,
                    [](double& x, double w, double y) { x += y * w; });
    } else {
      for_each_term(input, taps, output,
                    [](double x, double& w, double y) { w += x * y; });
    }
  }

  template <class Visit>
  void for_each_term(double* input, double* taps, double* output,
                     Visit visit) const {
    const int64_t channels = s_.channels, each = s_.out_channels / channels;
    for (int64_t out = 0; out < s_.out_pixels(); ++out) {
      double* y = output + out * s_.out_channels;
      s_.for_each_tap(out / s_.out_size.width, out % s_.out_size.width,
                      [&](int64_t tap, int64_t pixel) {
                        double* x = input + pixel * channels;
                        double* w = taps + tap * s_.out_channels;
                        for (int64_t j = 0; j < each; ++j) {
#pragma omp simd
                          for (int64_t c = 0; c < channels; ++c) {
                            visit(x[c], w[c * each + j], y[c * each + j]);
                          }
                        }
                      });
    }
  }

  const ConvProblem p_;
  const Sliding& s_ = p_.sliding;
};

}  // namespace

std::unique_ptr<Executable> prepare_channelwise_conv(
    const ConvProblem& problem) {
  return std::make_unique<ChannelwiseConv>(problem);
}

}  // namespace tandem::internal::cpu
