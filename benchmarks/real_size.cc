#include "benchmarks/real_size.h"

#include <memory>
#include <utility>

#include "benchmarks/blocks.h"
#include "benchmarks/gpt.h"
#include "benchmarks/learner.h"
#include "demos/nets.h"

namespace tandem::benchmarks {
namespace {

constexpr GptSizes kGpt2{.length = 1024,
                         .width = 768,
                         .heads = 12,
                         .layers = 12,
                         .vocabulary = 50257};
constexpr int64_t kImageNetClasses = 1000;

std::shared_ptr<nn::Sequential> placed(nn::Sequential net, Device device) {
  net.to(device);
  return std::make_shared<nn::Sequential>(std::move(net));
}

// They come from the CPU, as a loader's do, so their check needs no wait.
Tensor random_labels(int64_t classes, const Shape& shape, Device device) {
  return randint(classes, shape).to(device);
}

struct MeanOfPixels : nn::Layer {
  Tensor forward(const Tensor& x) const override { return x.mean({2, 3}); }
};

Residual bottleneck(int64_t in, int64_t width, int64_t stride) {
  const int64_t out = 4 * width;
  return Residual(nn::Sequential(conv_norm(in, width, 1), nn::ReLU(),
                                 conv_norm(width, width, 3, stride), nn::ReLU(),
                                 conv_norm(width, out, 1)),
                  in == out ? nn::Sequential() : conv_norm(in, out, 1, stride),
                  nn::Sequential(nn::ReLU()));
}

}  // namespace

nn::Sequential make_gpt2() { return make_tied_gpt(kGpt2); }

nn::Sequential make_resnet50_body() {
  nn::Sequential net(conv_norm(3, 64, 7, 2), nn::ReLU(),
                     nn::MaxPool2d(3, {.stride = 2, .padding = 1}));
  int64_t in = 64, width = 64;
  for (const int blocks : {3, 4, 6, 3}) {
    for (int block = 0; block < blocks; ++block) {
      net.append(bottleneck(in, width, block == 0 && width > 64 ? 2 : 1));
      in = 4 * width;
    }
    width *= 2;
  }
  return net;
}

nn::Sequential make_resnet50() {
  nn::Sequential net = make_resnet50_body();
  net.append(MeanOfPixels());
  net.append(nn::Linear(kResnet50Features, kImageNetClasses));
  return net;
}

nn::Sequential make_dcgan64_generator() {
  const nn::ConvOptions doubling{.stride = 2, .padding = 1, .bias = false};
  nn::Sequential net(
      nn::ConvTranspose2d(demos::kNoiseSize, 512, 4, {.bias = false}));
  for (const int64_t in : {512, 256, 128, 64}) {
    net.append(nn::BatchNorm2d(in));
    net.append(nn::ReLU());
    net.append(nn::ConvTranspose2d(in, in > 64 ? in / 2 : 3, 4, doubling));
  }
  net.append(nn::Tanh());
  return net;
}

nn::Sequential make_dcgan64_discriminator() {
  const nn::ConvOptions halving{.stride = 2, .padding = 1, .bias = false};
  nn::Sequential net(nn::Conv2d(3, 64, 4, halving), nn::LeakyReLU(0.2));
  for (const int64_t in : {64, 128, 256}) {
    net.append(nn::Conv2d(in, 2 * in, 4, halving));
    net.append(nn::BatchNorm2d(2 * in));
    net.append(nn::LeakyReLU(0.2));
  }
  net.append(nn::Conv2d(512, 1, 4, {.bias = false}));
  return net;
}

Step gpt2(Device device, int64_t batch) {
  const auto net = placed(make_gpt2(), device);
  const auto optimizer = std::make_shared<optim::AdamW>(
      net->parameters(), optim::AdamWOptions{.lr = 1e-4});
  const Shape shape{batch, kGpt2.length};
  const Tensor text = random_labels(kGpt2.vocabulary, shape, device);
  const Tensor following = random_labels(kGpt2.vocabulary, shape, device);
  return [=] {
    optimizer->zero_grad();
    const Tensor loss =
        nn::cross_entropy((*net)(text).flatten(0, 1), following.flatten());
    loss.backward();
    nn::utils::clip_grad_norm_(net->parameters(), 1.0);
    optimizer->step();
    return Tensors{loss};
  };
}

Step resnet50(Device device, int64_t batch) {
  const auto net = placed(make_resnet50(), device);
  const auto optimizer = std::make_shared<optim::SGD>(
      net->parameters(),
      optim::SGDOptions{.lr = 0.1, .momentum = 0.9, .weight_decay = 1e-4});
  const Tensor images = rand({batch, 3, 224, 224}, {.device = device});
  const Tensor labels = random_labels(kImageNetClasses, {batch}, device);
  return [=] {
    optimizer->zero_grad();
    const Tensor loss = nn::cross_entropy((*net)(images), labels);
    loss.backward();
    optimizer->step();
    return Tensors{loss};
  };
}

Step dcgan64(Device device, int64_t batch) {
  return gan(make_dcgan64_generator(), make_dcgan64_discriminator(),
             rand({batch, 3, 64, 64}, {.device = device}),
             {batch, demos::kNoiseSize, 1, 1});
}

}  // namespace tandem::benchmarks
