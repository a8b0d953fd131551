// ResNet-18 (He et al., 2016), with the state keys of torchvision and timm.
#pragma once

#include <cstdint>

#include "tandem.h"

namespace tandem::demos {

struct ResidualBlock : nn::Layer {
  // A block that doubles the channels halves the image.
  ResidualBlock(int64_t in, int64_t out)
      : conv1(add_module(
            "conv1",
            nn::Conv2d(in, out, 3,
                       {.stride = out / in, .padding = 1, .bias = false}))),
        bn1(add_module("bn1", nn::BatchNorm2d(out))),
        conv2(add_module(
            "conv2", nn::Conv2d(out, out, 3, {.padding = 1, .bias = false}))),
        bn2(add_module("bn2", nn::BatchNorm2d(out))),
        downsample(add_module("downsample", nn::Sequential())) {
    if (out != in) {
      downsample.append(nn::Conv2d(in, out, 1, {.stride = 2, .bias = false}));
      downsample.append(nn::BatchNorm2d(out));
    }
  }

  Tensor forward(const Tensor& x) const override {
    const Tensor change = bn2(conv2(bn1(conv1(x)).relu()));
    return (change + downsample(x)).relu();
  }

  nn::Conv2d& conv1;
  nn::BatchNorm2d& bn1;
  nn::Conv2d& conv2;
  nn::BatchNorm2d& bn2;
  nn::Sequential& downsample;
};

struct ResNet18 : nn::Layer {
  explicit ResNet18(int64_t classes = 1000)
      : fc(add_module("fc", nn::Linear(512, classes))) {}

  static nn::Sequential stage(int64_t in, int64_t out) {
    return nn::Sequential(ResidualBlock(in, out), ResidualBlock(out, out));
  }

  // Normalised colour images of any size to logits.
  Tensor forward(const Tensor& images) const override {
    const Tensor x = nn::max_pool2d(bn1(conv1(images)).relu(), 3,
                                    {.stride = 2, .padding = 1});
    return fc(layer4(layer3(layer2(layer1(x)))).mean({2, 3}));
  }

  nn::Conv2d& conv1 = add_module(
      "conv1",
      nn::Conv2d(3, 64, 7, {.stride = 2, .padding = 3, .bias = false}));
  nn::BatchNorm2d& bn1 = add_module("bn1", nn::BatchNorm2d(64));
  nn::Sequential& layer1 = add_module("layer1", stage(64, 64));
  nn::Sequential& layer2 = add_module("layer2", stage(64, 128));
  nn::Sequential& layer3 = add_module("layer3", stage(128, 256));
  nn::Sequential& layer4 = add_module("layer4", stage(256, 512));
  nn::Linear& fc;
};

}  // namespace tandem::demos
