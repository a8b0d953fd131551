// The layers' constructors.
#include "nn/conv.h"

#include <algorithm>
#include <string>

#include "autograd/ops/shape/views.h"
#include "nn/layers/default_init.h"
#include "nn/repr.h"
#include "tensor/fail.h"
#include "tensor/ir/layout.h"

namespace tandem::nn {
namespace {

using internal::concat;
using internal::printed;

Shape sizes_of(int64_t size) { return {size}; }
Shape sizes_of(Size2d size) { return {size.height, size.width}; }
Shape sizes_of(Size3d size) { return {size.depth, size.height, size.width}; }

int64_t fan_in(const Shape& weight) {
  return internal::numel({weight.begin() + 1, weight.end()});
}

// A weight of shape [outer, inner / groups, kernel...].
Tensor make_weight(const char* name, int64_t outer, int64_t inner,
                   const Shape& kernel, int64_t groups) {
  if (outer < 1 || inner < 1 || std::ranges::min(kernel) < 1) {
    internal::fail(name, ": channel counts ", outer, " and ", inner,
                   " and kernel ", printed(kernel), " must be positive");
  }
  if (groups < 1 || outer % groups != 0 || inner % groups != 0) {
    internal::fail(name, ": groups is ", groups,
                   ", but must divide both channel counts, ", outer, " and ",
                   inner);
  }
  Shape stored{outer};  // With the channels last.
  Shape order{0, std::ssize(kernel) + 1};
  for (const int64_t size : kernel) {
    order.push_back(std::ssize(stored));
    stored.push_back(size);
  }
  stored.push_back(inner / groups);
  internal::check_shape(name, stored);
  return internal::shown_contiguous(
      internal::default_init(stored, fan_in(stored)).permute(order).detach());
}

Tensor make_bias(bool wanted, int64_t channels, const Tensor& weight) {
  return wanted ? internal::default_init({channels}, fan_in(weight.shape()))
                : Tensor();
}

template <class Options>
std::string describe(int64_t in_channels, int64_t out_channels,
                     const Shape& kernel, const Options& options) {
  std::string text =
      concat(in_channels, ", ", out_channels, ", kernel_size=", printed(kernel),
             ", stride=", printed(sizes_of(options.stride)));
  const auto unless_all = [&](int64_t usual, const char* key,
                              const Shape& sizes) {
    if (sizes != Shape::filled(sizes.size(), usual)) {
      text += concat(", ", key, '=',
                     sizes[0] == kSamePadding ? "same" : printed(sizes));
    }
  };
  unless_all(0, "padding", sizes_of(options.padding));
  unless_all(1, "dilation", sizes_of(options.dilation));
  if constexpr (requires { options.output_padding; }) {
    unless_all(0, "output_padding", sizes_of(options.output_padding));
  }
  text += options.groups != 1 ? concat(", groups=", options.groups) : "";
  text += options.bias ? "" : ", bias=False";
  if constexpr (requires { options.padding_mode; }) {
    if (options.padding_mode != PadMode::kConstant) {
      text += concat(", padding_mode=", printed(options.padding_mode));
    }
  }
  return text;
}

}  // namespace

Conv1d::Conv1d(int64_t in_channels, int64_t out_channels, int64_t kernel,
               const Conv1dOptions& options)
    : options_(options) {
  add_parameter("weight", &Conv1d::weight,
                make_weight("Conv1d", out_channels, in_channels,
                            sizes_of(kernel), options.groups));
  add_parameter("bias", &Conv1d::bias,
                make_bias(options.bias, out_channels, weight));
  set_constructor<Conv1d>(in_channels, out_channels, kernel, options);
  set_extra_repr(
      describe(in_channels, out_channels, sizes_of(kernel), options));
}

Conv2d::Conv2d(int64_t in_channels, int64_t out_channels, Size2d kernel,
               const ConvOptions& options)
    : options_(options) {
  add_parameter("weight", &Conv2d::weight,
                make_weight("Conv2d", out_channels, in_channels,
                            sizes_of(kernel), options.groups));
  add_parameter("bias", &Conv2d::bias,
                make_bias(options.bias, out_channels, weight));
  set_constructor<Conv2d>(in_channels, out_channels, kernel, options);
  set_extra_repr(
      describe(in_channels, out_channels, sizes_of(kernel), options));
}

Conv3d::Conv3d(int64_t in_channels, int64_t out_channels, Size3d kernel,
               const Conv3dOptions& options)
    : options_(options) {
  add_parameter("weight", &Conv3d::weight,
                make_weight("Conv3d", out_channels, in_channels,
                            sizes_of(kernel), options.groups));
  add_parameter("bias", &Conv3d::bias,
                make_bias(options.bias, out_channels, weight));
  set_constructor<Conv3d>(in_channels, out_channels, kernel, options);
  set_extra_repr(
      describe(in_channels, out_channels, sizes_of(kernel), options));
}

ConvTranspose1d::ConvTranspose1d(int64_t in_channels, int64_t out_channels,
                                 int64_t kernel,
                                 const ConvTranspose1dOptions& options)
    : options_(options) {
  add_parameter("weight", &ConvTranspose1d::weight,
                make_weight("ConvTranspose1d", in_channels, out_channels,
                            sizes_of(kernel), options.groups));
  add_parameter("bias", &ConvTranspose1d::bias,
                make_bias(options.bias, out_channels, weight));
  set_constructor<ConvTranspose1d>(in_channels, out_channels, kernel, options);
  set_extra_repr(
      describe(in_channels, out_channels, sizes_of(kernel), options));
}

ConvTranspose2d::ConvTranspose2d(int64_t in_channels, int64_t out_channels,
                                 Size2d kernel, const ConvOptions& options)
    : options_(options) {
  add_parameter("weight", &ConvTranspose2d::weight,
                make_weight("ConvTranspose2d", in_channels, out_channels,
                            sizes_of(kernel), options.groups));
  add_parameter("bias", &ConvTranspose2d::bias,
                make_bias(options.bias, out_channels, weight));
  set_constructor<ConvTranspose2d>(in_channels, out_channels, kernel, options);
  set_extra_repr(
      describe(in_channels, out_channels, sizes_of(kernel), options));
}

}  // namespace tandem::nn
