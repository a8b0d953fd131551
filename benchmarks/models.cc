#include "benchmarks/models.h"

#include <utility>

#include "benchmarks/blocks.h"
#include "benchmarks/gpt.h"
#include "benchmarks/learner.h"
#include "tandem.h"

namespace tandem::benchmarks {
namespace {

// Language models.

// Teaches `net` the token that follows each of a text of `shape`.
Step predict_tokens(Device device, nn::Sequential net, const Shape& shape,
                    int64_t vocabulary) {
  return [model = learner(device, std::move(net)),
          text = randint(0, vocabulary, shape, {.device = device}),
          following = randint(0, vocabulary, shape, {.device = device})] {
    return Tensors{model->descend([&] {
      return nn::cross_entropy(model->net(text).flatten(0, 1),
                               following.flatten());
    })};
  };
}

// One layer, on [length, batch, width], as a user would write a recurrence.
struct WrittenOutLstm : nn::Layer {
  explicit WrittenOutLstm(int64_t width)
      : inward(add_module("inward", nn::Linear(width, 4 * width))),
        around(add_module("around", nn::Linear(width, 4 * width))) {}

  Tensor forward(const Tensor& x) const override {
    Tensor hidden = zeros({x.size(1), x.size(2)}, {.device = x.device()});
    Tensor cell = hidden;
    Tensors outputs;
    for (const Tensor& now : inward(x).unbind()) {
      const Tensors gates = (now + around(hidden)).chunk(4, 1);
      const Tensor kept = gates[1].sigmoid() * cell;
      cell = kept + gates[0].sigmoid() * gates[2].tanh();
      hidden = gates[3].sigmoid() * cell.tanh();
      outputs.push_back(hidden);
    }
    return stack(outputs);
  }

  nn::Linear& inward;
  nn::Linear& around;
};

// Two layers, from nn::LSTM.
struct Lstm : nn::Layer {
  explicit Lstm(int64_t width)
      : layers(
            add_module("layers", nn::LSTM(width, width, {.num_layers = 2}))) {}

  Tensor forward(const Tensor& x) const override { return layers(x).output; }

  nn::LSTM& layers;
};

template <class... Layers>
Step train_recurrent(Device device) {
  constexpr int64_t kBatch = 20, kLength = 35, kWidth = 200, kVocabulary = 1000;
  return predict_tokens(
      device,
      nn::Sequential(nn::Embedding(kVocabulary, kWidth), Layers(kWidth)...,
                     nn::Linear(kWidth, kVocabulary)),
      {kLength, kBatch}, kVocabulary);
}

// Picture to picture.

nn::Conv2d same_size(int64_t in, int64_t out, int64_t kernel) {
  return nn::Conv2d(
      in, out, kernel,
      {.padding = kernel / 2, .padding_mode = nn::PadMode::kReflect});
}

nn::Conv2d halving(int64_t in, int64_t out, int64_t kernel) {
  return nn::Conv2d(in, out, kernel, {.stride = 2, .padding = 1});
}

template <class Conv, class After>
nn::Sequential normed(Conv conv, int64_t channels, After after) {
  return nn::Sequential(std::move(conv), nn::InstanceNorm2d(channels),
                        std::move(after));
}

nn::Sequential picture_generator(int64_t w) {
  nn::Sequential net(normed(same_size(3, w, 7), w, nn::ReLU()),
                     normed(halving(w, 2 * w, 3), 2 * w, nn::ReLU()),
                     normed(halving(2 * w, 4 * w, 3), 4 * w, nn::ReLU()));
  for (int block = 0; block < 3; ++block) {
    net.append(Residual(nn::Sequential(
        normed(same_size(4 * w, 4 * w, 3), 4 * w, nn::ReLU()),
        normed(same_size(4 * w, 4 * w, 3), 4 * w, nn::Identity()))));
  }
  net.append(normed(
      nn::ConvTranspose2d(4 * w, 2 * w, 3,
                          {.stride = 2, .padding = 1, .output_padding = 1}),
      2 * w, nn::ReLU()));
  net.append(nn::Upsample(
      {.scale_factor = 2, .mode = nn::InterpolateMode::kBilinear}));
  net.append(normed(same_size(2 * w, w, 3), w, nn::ReLU()));
  net.append(same_size(w, 3, 7));
  net.append(nn::Tanh());
  return net;
}

nn::Sequential patch_critic(int64_t w) {
  return nn::Sequential(
      halving(6, w, 4), nn::LeakyReLU(0.2),
      normed(halving(w, 2 * w, 4), 2 * w, nn::LeakyReLU(0.2)),
      normed(halving(2 * w, 4 * w, 4), 4 * w, nn::LeakyReLU(0.2)),
      nn::Conv2d(4 * w, 1, 4, {.padding = 1}));
}

}  // namespace

Step train_gpt(Device device, const GptSizes& sizes) {
  return predict_tokens(device, make_gpt(sizes), {sizes.batch, sizes.length},
                        sizes.vocabulary);
}

Step classify(Device device, nn::Sequential net, int64_t width,
              const Shape& shape) {
  net.append(nn::AdaptiveAvgPool2d(1));
  net.append(nn::Flatten());
  net.append(nn::Linear(width, 10));
  return [model = learner(device, std::move(net)),
          images = rand(shape, {.device = device}),
          labels = randint(0, 10, {shape[0]}, {.device = device})] {
    return Tensors{model->descend(
        [&] { return nn::cross_entropy(model->net(images), labels); })};
  };
}

Step gpt(Device device) { return train_gpt(device, {}); }

Step gpt_long(Device device) {
  return train_gpt(
      device, {.batch = 1, .length = 1024, .layers = 2, .vocabulary = 8192});
}

Step lstm(Device device) {
  return train_recurrent<WrittenOutLstm, WrittenOutLstm>(device);
}

Step lstm_layer(Device device) { return train_recurrent<Lstm>(device); }

Step resnet(Device device) {
  constexpr int64_t kBatch = 32, kSide = 32, kWidth = 32;
  nn::Sequential net(conv_norm(3, kWidth, 3), nn::ReLU());
  int64_t in = kWidth;
  for (const int64_t multiple : {1, 1, 2, 2, 4, 4}) {
    const int64_t out = multiple * kWidth;
    net.append(Residual(nn::Sequential(conv_norm(in, out, 3, out / in),
                                       nn::ReLU(), conv_norm(out, out, 3)),
                        out == in ? nn::Sequential() : conv_norm(in, out, 1, 2),
                        nn::Sequential(nn::ReLU())));
    in = out;
  }
  return classify(device, std::move(net), in, {kBatch, 3, kSide, kSide});
}

Step mobilenet(Device device) {
  constexpr int64_t kBatch = 32, kSide = 64, kWidth = 24;
  nn::Sequential net(conv_norm(3, kWidth, 3, 2), nn::SiLU());
  int64_t in = kWidth;
  for (const int64_t multiple : {1, 2, 2, 4, 4}) {
    const int64_t out = multiple * kWidth;
    const int64_t wide = 4 * in;
    nn::Sequential body(conv_norm(in, wide, 1), nn::SiLU(),
                        conv_norm(wide, wide, 3, out / in, wide), nn::SiLU(),
                        conv_norm(wide, out, 1));
    if (out == in) {
      net.append(Residual(std::move(body)));
    } else {
      net.append(std::move(body));
    }
    in = out;
  }
  return classify(device, std::move(net), in, {kBatch, 3, kSide, kSide});
}

Step pix2pix(Device device) {
  constexpr int64_t kBatch = 1, kSide = 128, kWidth = 32;
  const Shape shape{kBatch, 3, kSide, kSide};
  return [g = learner(device, picture_generator(kWidth)),
          d = learner(device, patch_critic(kWidth)),
          given = rand(shape, {.device = device}),
          wanted = rand(shape, {.device = device})] {
    const auto miss = [&](const Tensor& picture, double label) {
      return (d->net(cat({given, picture}, 1)) - label).square().mean();
    };
    const Tensor fake = g->net(given);
    const Tensor d_loss = d->descend([&] {
      const Tensor real_loss = miss(wanted, 1);
      return real_loss + miss(fake.detach(), 0);
    });
    d->net.requires_grad_(false);
    const Tensor g_loss = g->descend([&] {
      const Tensor fooling = miss(fake, 1);
      return fooling + 100 * nn::l1_loss(fake, wanted);
    });
    d->net.requires_grad_(true);
    return Tensors{d_loss, g_loss};
  };
}

}  // namespace tandem::benchmarks
