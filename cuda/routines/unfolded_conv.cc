// A convolution of a picture's few channels, as a matmul. cuDNN would pad those
// to 8, in a pass of its own, and then mostly multiply zeros.
//
// With X for the matrix of the input's windows, and W for that of the filters,
// each of which is its own single window:
//
//   y = X W^T      dx = fold(dy W)      dw = fold(dy^T X)
#include <array>
#include <optional>
#include <string_view>

#include "cuda/executables.h"
#include "cuda/routines/device_function.h"
#include "cuda/routines/relayout.h"

namespace tandem::internal::cuda {
namespace {

constexpr std::string_view kUnfoldSource =
#include "cuda/device/unfold.inc"
    ;

constexpr int64_t kAlignedElements = 8;
// The matrix of windows takes at most so many times the output's memory, and
// at most so many bytes.
constexpr int64_t kMaxGrowth = 4;
constexpr int64_t kMaxBytes = int64_t{128} << 20;

// One operand of the convolution, and its matrix.
struct Unfolding {
  int64_t depth() const {
    return window.kernel.height * window.kernel.width * images[1];
  }
  int64_t pitch() const { return padded_to(depth(), kAlignedElements); }
  int64_t rows() const { return images[0] * windows.height * windows.width; }

  // Whether the images lie in memory as their matrix does.
  bool is_trivial() const {
    return window.kernel == Size2d(images[2], images[3]) &&
           window.padding == Size2d(0) && depth() == pitch();
  }

  DeviceFunction kernel(Gpu& gpu, DType dtype, bool folds) const {
    const int64_t packs = pitch() * size_of(dtype) / 16;
    return {
        gpu,
        {.dtype = dtype,
         .inputs = {{dtype, false, row_major(images)}},
         .outputs = {{dtype, false, row_major({rows(), pitch()})}}},
        {kUnfoldSource,
         folds ? "fold" : "unfold",
         folds ? numel(images) : rows() * packs,
         {divisor_word(packs), divisor_word(window.kernel.width * images[1]),
          divisor_word(images[1]), divisor_word(images[2]),
          divisor_word(images[3]), divisor_word(windows.height),
          divisor_word(windows.width), divisor_word(window.stride.height),
          divisor_word(window.stride.width), window.kernel.height,
          window.kernel.width, window.padding.height, window.padding.width}}};
  }

  Shape images;
  Window window;
  Size2d windows;  // In each image.
};

// The operands, in the order of the routine's pointers.
std::array<Unfolding, 3> unfoldings_of(const OpSpec& spec) {
  const Shape& first = spec.inputs[0].layout.shape;
  const Shape& second = spec.inputs[1].layout.shape;
  const Shape& result = spec.output().layout.shape;
  const Window window = spec.attributes.as<ConvAttributes>().window;
  const Shape& y = spec.op == Op::kConv ? result : first;
  const Size2d pixels(y[2], y[3]);
  const Unfolding output{y, {}, pixels};
  const auto input = [&](const Shape& x) {
    return Unfolding{x, window, pixels};
  };
  const auto filters = [&](const Shape& w) {
    return Unfolding{w, {.kernel = window.kernel}, 1};
  };
  switch (spec.op) {
    case Op::kConv:
      return {input(first), filters(second), output};
    case Op::kConvInputGrad:
      return {output, filters(second), input(result)};
    default:
      return {output, input(second), filters(result)};
  }
}

class UnfoldedConv final : public Executable {
 public:
  UnfoldedConv(Gpu& gpu, const OpSpec& spec) : gpu_(gpu) {
    const std::array<Unfolding, 3> all = unfoldings_of(spec);
    std::array<OperandType, 3> matrices;
    for (size_t i = 0; i < all.size(); ++i) {
      const bool is_output = i == (spec.op == Op::kConv ? 2 : 0);
      const bool is_transposed = spec.op == Op::kConv
                                     ? i == 1
                                     : spec.op == Op::kConvWeightGrad && i == 0;
      const int64_t rows = all[i].rows(), pitch = all[i].pitch();
      matrices[i] = {spec.dtype, false,
                     is_transposed ? dense({1, pitch, rows}, {0, 2, 1})
                                   : row_major({1, rows, pitch})};
      if (!is_output && !all[i].is_trivial()) {
        const bool folds = i == 2;
        // What is folded has yet to be summed, so it is not rounded.
        matrices[i].dtype = folds ? widened(spec.dtype) : spec.dtype;
        staged_[i].emplace(all[i].kernel(gpu, spec.dtype, folds),
                           matrices[i].dtype, rows * pitch);
      }
    }
    product_ = prepare_matmul(gpu,
                              {Op::kMatmul,
                               spec.dtype,
                               {},
                               {matrices[0], matrices[1]},
                               {matrices[2]}},
                              /*is_conv=*/true);
  }

  void run(std::span<void* const> operands) const override {
    const Stream::Lock lock = gpu_.stream.lock();
    Scratch scratch(gpu_);
    std::array<void*, 3> matrices{};
    for (size_t i = 0; i < matrices.size(); ++i) {
      const std::optional<Staged>& staged = staged_[i];
      matrices[i] =
          staged ? scratch.take(staged->elements, staged->dtype) : operands[i];
      if (staged && i < 2) {
        staged->kernel.run(std::array{operands[i], matrices[i]});
      }
    }
    product_->run(matrices);
    if (const std::optional<Staged>& result = staged_[2]) {
      result->kernel.run(std::array{matrices[2], operands[2]});
    }
  }

 private:
  // A matrix in scratch memory, and the kernel that fills or folds it.
  struct Staged {
    DeviceFunction kernel;
    DType dtype;
    int64_t elements;
  };

  Gpu& gpu_;
  std::array<std::optional<Staged>, 3> staged_;
  std::unique_ptr<Executable> product_;
};

}  // namespace

std::unique_ptr<Executable> prepare_unfolded_conv(Gpu& gpu,
                                                  const OpSpec& spec) {
  const Window window = spec.attributes.as<ConvAttributes>().window;
  const std::array<Unfolding, 3> all = unfoldings_of(spec);
  const Unfolding& filters = all[spec.op == Op::kConvWeightGrad ? 2 : 1];
  const int64_t outputs = filters.images[0], channels = filters.images[1];
  const DType matrix =
      spec.op == Op::kConvInputGrad ? widened(spec.dtype) : spec.dtype;
  const int64_t row_bytes = filters.pitch() * size_of(matrix);
  const bool gains =
      channels < kAlignedElements && outputs % kAlignedElements == 0 &&
      widened(spec.dtype) == DType::kFloat32 && window.groups == 1 &&
      window.dilation == Size2d(1) &&
      row_bytes <= kMaxGrowth * outputs * size_of(spec.dtype) &&
      row_bytes * all[spec.op == Op::kConv ? 2 : 0].rows() <= kMaxBytes;
  return gains ? std::make_unique<UnfoldedConv>(gpu, spec) : nullptr;
}

}  // namespace tandem::internal::cuda
