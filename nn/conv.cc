#include "nn/conv.h"

#include <utility>

#include "nn/default_init.h"
#include "nn/resampling.h"
#include "tensor/fail.h"
#include "tensor/ir/layout.h"

namespace tandem::nn {
namespace {

int64_t fan_in(const Shape& weight) {
  return weight[1] * weight[2] * weight[3];
}

// A weight of shape [outer, inner / groups, height, width].
Tensor make_weight(const char* name, int64_t outer, int64_t inner,
                   Size2d kernel, int64_t groups) {
  if (outer < 1 || inner < 1 || kernel.height < 1 || kernel.width < 1) {
    internal::fail(name, ": channel counts ", outer, " and ", inner,
                   " and kernel ", kernel, " must be positive");
  }
  if (groups < 1 || outer % groups != 0 || inner % groups != 0) {
    internal::fail(name, ": groups is ", groups,
                   ", but must divide both channel counts, ", outer, " and ",
                   inner);
  }
  const Shape shape{outer, inner / groups, kernel.height, kernel.width};
  internal::check_shape(name, shape);
  return internal::default_init({shape[0], shape[2], shape[3], shape[1]},
                                fan_in(shape))
      .permute({0, 3, 1, 2})
      .detach();
}

}  // namespace

Conv2d::Conv2d(int64_t in_channels, int64_t out_channels, Size2d kernel,
               const ConvOptions& options)
    : options_(options) {
  weight = add_parameter(
      "weight",
      make_weight("Conv2d", out_channels, in_channels, kernel, options.groups));
  if (options.bias) {
    bias = add_parameter(
        "bias", internal::default_init({out_channels}, fan_in(weight.shape())));
  }
}

Tensor Conv2d::forward_with(const Tensor& input, const Tensor& filter) const {
  warn_if_reassigned();
  if (options_.padding_mode == PadMode::kConstant) {
    return conv2d(input, filter, bias, options_);
  }
  ConvOptions unpadded = options_;
  const auto [rows, columns] = std::exchange(unpadded.padding, 0);
  const PadMode mode = std::exchange(unpadded.padding_mode, PadMode::kConstant);
  return conv2d(pad(input, {columns, columns, rows, rows}, {mode}), filter,
                bias, unpadded);
}

ConvTranspose2d::ConvTranspose2d(int64_t in_channels, int64_t out_channels,
                                 Size2d kernel, const ConvOptions& options)
    : options_(options) {
  weight = add_parameter(
      "weight", make_weight("ConvTranspose2d", in_channels, out_channels,
                            kernel, options.groups));
  if (options.bias) {
    bias = add_parameter(
        "bias", internal::default_init({out_channels}, fan_in(weight.shape())));
  }
}

}  // namespace tandem::nn
