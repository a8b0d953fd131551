// A convolution as im2col and a matrix product. The patch matrix has a row for
// each output pixel, and a column for each tap and input channel of a group.
// With W as [output channels, columns]:
//
//   output = patches W'     patches' gradient = output gradient W
//   W's gradient = (output gradient)' patches
//
// Each thread takes whole images, and unfolds a band of rows at a time, so that
// the patches stay in its cache.
#include <algorithm>
#include <type_traits>

#include "absl/log/check.h"
#include "tensor/cpu/conv/conv.h"
#include "tensor/cpu/matmul/blocked.h"
#include "tensor/cpu/matmul/gathered.h"
#include "tensor/cpu/parallel.h"
#include "tensor/cpu/process/host_memory.h"

namespace tandem::internal::cpu {
namespace {

constexpr int64_t kBandElements = 1 << 15;
// Each band packs the weights again, so wide layers use longer bands.
constexpr int64_t kMinBandPixels = 256;

// c[m, n] = a[m, k] b[k, n], or += that. The rows of c are `c_stride` apart.
void gemm(int64_t m, int64_t n, int64_t k, StridedMatrix a, StridedMatrix b,
          float* c, int64_t c_stride, bool accumulate = false) {
  const Term term{a, b, k};
  BlockedProduct(m, n, {&term, 1}).run(c, c_stride, accumulate);
}

// In float64, only the input gradient.
template <class T>
class UnfoldedConv final : public Executable {
 public:
  explicit UnfoldedConv(const ConvProblem& problem)
      : p_(problem),
        s_(p_.sliding),
        group_in_(s_.channels / s_.window.groups),
        group_out_(s_.out_channels / s_.window.groups),
        columns_(s_.taps() * group_in_),
        band_rows_(
            std::clamp<int64_t>(std::max(kBandElements / columns_,
                                         std::min(group_out_, kMinBandPixels)) /
                                    s_.out_size.width,
                                1, s_.out_size.height)) {}

  void run(std::span<void* const> operands) const override {
    auto* input = static_cast<T*>(operands[p_.input]);
    auto* weight = static_cast<T*>(operands[p_.weight]);
    auto* output = static_cast<T*>(operands[p_.output]);
    const int64_t in_image = s_.pixels() * s_.channels;
    const int64_t out_image = s_.out_pixels() * s_.out_channels;

    // Each thread sums its own weight gradient, and those are added in order.
    const int64_t sums =
        p_.op == Op::kConvWeightGrad ? s_.out_channels * columns_ : 0;
    const int parts = count_parts(
        sums > 0 ? std::min(s_.batch, most_weight_copies(s_)) : s_.batch,
        s_.batch * out_image * columns_);
    const int64_t per_part =
        padded_to(sums + band_rows_ * s_.out_size.width * columns_, kMaxLanes);
    const Buffer workspace = take_workspace(parts * per_part * sizeof(T));
    for_each_part(parts, s_.batch, [&](int part, int64_t begin, int64_t end) {
      T* own = workspace.data<T>() + part * per_part;
      std::fill_n(own, sums, T{});
      for (int64_t n = begin; n < end; ++n) {
        run_image(input + n * in_image, sums > 0 ? own : weight,
                  output + n * out_image, own + sums);
      }
    });
    std::fill_n(weight, sums, T{});
    for (int part = 0; part < parts; ++part) {
      const T* own = workspace.data<T>() + part * per_part;
      std::transform(own, own + sums, weight, weight, std::plus<>());
    }
  }

 private:
  void run_image(T* input, T* weight, T* output, T* patches) const {
    if (p_.op == Op::kConvInputGrad) {
      std::fill_n(input, s_.pixels() * s_.channels, T{});
    }
    for (int64_t group = 0; group < s_.window.groups; ++group) {
      for (int64_t top = 0; top < s_.out_size.height; top += band_rows_) {
        run_band(input + group * group_in_,
                 weight + group * group_out_ * columns_,
                 output + top * s_.out_size.width * s_.out_channels +
                     group * group_out_,
                 patches, top, std::min(top + band_rows_, s_.out_size.height));
      }
    }
  }

  void run_band(T* input, T* weight, T* output, T* patches, int64_t top,
                int64_t bottom) const {
    const int64_t rows = (bottom - top) * s_.out_size.width;
    const Strided<T> weights{weight, columns_, 1};
    const Strided<T> gradient{output, s_.out_channels, 1};
    const Strided<T> windows{patches, columns_, 1};
    if (p_.op == Op::kConvInputGrad) {
      if constexpr (std::is_same_v<T, float>) {
        gemm(rows, columns_, group_out_, gradient, weights, patches, columns_);
      } else {
        multiply_doubles(rows, columns_, group_out_, gradient, weights,
                         patches);
      }
      for_each_entry(input, patches, top, bottom,
                     [](T& pixel, T entry) { pixel += entry; });
      return;
    }
    std::fill_n(patches, rows * columns_, T{});
    for_each_entry(input, patches, top, bottom,
                   [](T pixel, T& entry) { entry = pixel; });
    if constexpr (std::is_same_v<T, double>) {
      CHECK(p_.op == Op::kConvInputGrad);
    } else if (p_.op == Op::kConv) {
      gemm(rows, group_out_, columns_, windows, weights.transposed(), output,
           s_.out_channels);
    } else {
      gemm(group_out_, columns_, rows, gradient.transposed(), windows, weight,
           columns_, /*accumulate=*/true);
    }
  }

  // Calls visit(image element, patch entry) for the entries that do not stand
  // for padding. The innermost loop runs along a row, or along the channels if
  // there are enough, without a bounds check.
  template <class Visit>
  void for_each_entry(T* image, T* patches, int64_t top, int64_t bottom,
                      Visit visit) const {
    const int64_t stride = s_.window.stride.width;
    const int64_t pixel_step = stride * s_.channels;
    const int64_t columns = columns_;
    for (int64_t j = 0; j < s_.window.kernel.width; ++j) {
      const int64_t left = s_.source(1, 0, j);
      const int64_t first = std::max<int64_t>((stride - 1 - left) / stride, 0);
      const int64_t last = std::min(
          (s_.size.width - left + stride - 1) / stride, s_.out_size.width);
      for (int64_t out_y = top; first < last && out_y < bottom; ++out_y) {
        for (int64_t i = 0; i < s_.window.kernel.height; ++i) {
          const int64_t y = s_.source(0, out_y, i);
          if (y < 0 || y >= s_.size.height) {
            continue;
          }
          T* pixels =
              image + (y * s_.size.width + left + first * stride) * s_.channels;
          T* entries = patches +
                       ((out_y - top) * s_.out_size.width + first) * columns +
                       (i * s_.window.kernel.width + j) * group_in_;
          const int64_t channels = group_in_;
          for (int64_t x = 0; channels > kFewChannels && x < last - first;
               ++x) {
#pragma omp simd
            for (int64_t c = 0; c < channels; ++c) {
              visit(pixels[x * pixel_step + c], entries[x * columns + c]);
            }
          }
          for (int64_t c = 0; channels <= kFewChannels && c < channels; ++c) {
            for (int64_t x = 0; x < last - first; ++x) {
              visit(pixels[x * pixel_step + c], entries[x * columns + c]);
            }
          }
        }
      }
    }
  }

  const ConvProblem p_;
  const Sliding& s_;
  const int64_t group_in_;
  const int64_t group_out_;
  const int64_t columns_;
  const int64_t band_rows_;
};

}  // namespace

std::unique_ptr<Executable> prepare_unfolded_conv(const ConvProblem& problem) {
  if (problem.dtype == DType::kFloat32) {
    return std::make_unique<UnfoldedConv<float>>(problem);
  }
  return std::make_unique<UnfoldedConv<double>>(problem);
}

}  // namespace tandem::internal::cpu
