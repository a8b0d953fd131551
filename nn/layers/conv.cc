#include "nn/conv.h"

#include <algorithm>
#include <string>

#include "autograd/op_tools.h"
#include "nn/init.h"

namespace tandem::nn {
namespace {

Shape sizes_of(int64_t size) { return {size}; }
Shape sizes_of(Size2d size) { return {size.height, size.width}; }
Shape sizes_of(Size3d size) { return {size.depth, size.height, size.width}; }

int64_t fan_in(const Shape& weight) {
  return numel({weight.begin() + 1, weight.end()});
}

// The stride, and the options that are not at their defaults.
template <class Options>
std::string describe(const Options& options) {
  std::string text = repr(", stride=", sizes_of(options.stride));
  const auto unless_all = [&](int64_t usual, const char* key,
                              const Shape& sizes) {
    if (sizes != Shape::filled(sizes.size(), usual)) {
      text +=
          repr(", ", key, '=', sizes[0] == kSamePadding ? "same" : repr(sizes));
    }
  };
  unless_all(0, "padding", sizes_of(options.padding));
  unless_all(1, "dilation", sizes_of(options.dilation));
  if constexpr (requires { options.output_padding; }) {
    unless_all(0, "output_padding", sizes_of(options.output_padding));
  }
  text += options.groups != 1 ? repr(", groups=", options.groups) : "";
  text += options.bias ? "" : ", bias=False";
  if constexpr (requires { options.padding_mode; }) {
    constexpr const char* kModes[] = {"zeros", "reflect", "replicate",
                                      "circular"};
    if (options.padding_mode != PadMode::kConstant) {
      text += repr(", padding_mode=",
                   kModes[static_cast<int>(options.padding_mode)]);
    }
  }
  return text;
}

}  // namespace

Tensor make_conv_weight(const char* name, int64_t outer, int64_t inner,
                        const Shape& kernel, int64_t groups,
                        const TensorOptions& options) {
  if (outer < 1 || inner < 1 || std::ranges::min(kernel) < 1) {
    fail(name, ": channel counts ", outer, " and ", inner, " and kernel ",
         repr(kernel), " must be positive");
  }
  if (groups < 1 || outer % groups != 0 || inner % groups != 0) {
    fail(name, ": groups is ", groups,
         ", but must divide both channel counts, ", outer, " and ", inner);
  }
  Shape stored{outer};  // With the channels last.
  Shape order{0, std::ssize(kernel) + 1};
  for (const int64_t size : kernel) {
    order.push_back(std::ssize(stored));
    stored.push_back(size);
  }
  stored.push_back(inner / groups);
  check_shape(name, stored);
  return shown_contiguous(init::default_uniform(stored, fan_in(stored), options)
                              .permute(order)
                              .detach());
}

template <auto kFunction, class Options, bool kTransposed>
template <class Self, class Kernel>
ConvNd<kFunction, Options, kTransposed>::ConvNd(
    const Self* /*self*/, const char* name, int64_t in_channels,
    int64_t out_channels, Kernel kernel, const Options& options)
    : options_(options) {
  add_parameter("weight", &ConvNd::weight,
                make_conv_weight(name, kTransposed ? in_channels : out_channels,
                                 kTransposed ? out_channels : in_channels,
                                 sizes_of(kernel), options.groups,
                                 {options.dtype, options.device}));
  add_parameter("bias", &ConvNd::bias,
                options.bias ? init::default_uniform(
                                   {out_channels}, fan_in(weight.shape()),
                                   {options.dtype, options.device})
                             : Tensor());
  set_constructor<Self>(in_channels, out_channels, kernel, options);
  set_extra_repr(in_channels, ", ", out_channels,
                 ", kernel_size=", sizes_of(kernel), describe(options));
}

Conv1d::Conv1d(int64_t in_channels, int64_t out_channels, int64_t kernel,
               const Conv1dOptions& options)
    : ConvNd(this, "Conv1d", in_channels, out_channels, kernel, options) {}

Conv2d::Conv2d(int64_t in_channels, int64_t out_channels, Size2d kernel,
               const ConvOptions& options)
    : ConvNd(this, "Conv2d", in_channels, out_channels, kernel, options) {}

Conv3d::Conv3d(int64_t in_channels, int64_t out_channels, Size3d kernel,
               const Conv3dOptions& options)
    : ConvNd(this, "Conv3d", in_channels, out_channels, kernel, options) {}

ConvTranspose1d::ConvTranspose1d(int64_t in_channels, int64_t out_channels,
                                 int64_t kernel,
                                 const ConvTranspose1dOptions& options)
    : ConvNd(this, "ConvTranspose1d", in_channels, out_channels, kernel,
             options) {}

ConvTranspose2d::ConvTranspose2d(int64_t in_channels, int64_t out_channels,
                                 Size2d kernel, const ConvOptions& options)
    : ConvNd(this, "ConvTranspose2d", in_channels, out_channels, kernel,
             options) {}

}  // namespace tandem::nn
