// The blocks that the convolutional workloads share.
#pragma once

#include <cstdint>
#include <utility>

#include "tandem.h"

namespace tandem::benchmarks {

// after(body(x) + shortcut(x)). An empty Sequential changes nothing.
struct Residual : nn::Layer {
  explicit Residual(nn::Sequential body,
                    nn::Sequential shortcut = nn::Sequential(),
                    nn::Sequential after = nn::Sequential())
      : body(add_module("body", std::move(body))),
        shortcut(add_module("shortcut", std::move(shortcut))),
        after(add_module("after", std::move(after))) {}

  Tensor forward(const Tensor& x) const override {
    const Tensor change = body(x);
    return after(change + shortcut(x));
  }

  nn::Sequential& body;
  nn::Sequential& shortcut;
  nn::Sequential& after;
};

inline nn::Sequential conv_norm(int64_t in, int64_t out, int64_t kernel,
                                int64_t stride = 1, int64_t groups = 1) {
  return nn::Sequential(nn::Conv2d(in, out, kernel,
                                   {.stride = stride,
                                    .padding = kernel / 2,
                                    .groups = groups,
                                    .bias = false}),
                        nn::BatchNorm2d(out));
}

}  // namespace tandem::benchmarks
