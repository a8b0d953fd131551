#include "nn/pooling.h"

#include <string>

namespace tandem::nn {
namespace {

template <class Options>
std::string describe_window(Size2d kernel, const Options& options) {
  return repr("kernel_size=", kernel,
              ", stride=", options.stride ? Size2d(*options.stride) : kernel,
              ", padding=", Size2d(options.padding),
              options.ceil_mode ? ", ceil_mode=True" : "");
}

}  // namespace

MaxPool1d::MaxPool1d(int64_t kernel, const MaxPool1dOptions& options)
    : FunctionLayer(this, describe_window(kernel, options), kernel, options) {}

MaxPool2d::MaxPool2d(Size2d kernel, const PoolOptions& options)
    : FunctionLayer(this, describe_window(kernel, options), kernel, options) {}

AvgPool1d::AvgPool1d(int64_t kernel, const AvgPool1dOptions& options)
    : FunctionLayer(this, describe_window(kernel, options), kernel, options) {}

AvgPool2d::AvgPool2d(Size2d kernel, const AvgPoolOptions& options)
    : FunctionLayer(this, describe_window(kernel, options), kernel, options) {}

AdaptiveAvgPool2d::AdaptiveAvgPool2d(Size2d size)
    : FunctionLayer(this, repr("output_size=", size), size) {}

AdaptiveMaxPool2d::AdaptiveMaxPool2d(Size2d size)
    : FunctionLayer(this, repr("output_size=", size), size) {}

}  // namespace tandem::nn
