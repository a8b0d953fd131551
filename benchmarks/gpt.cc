#include "benchmarks/gpt.h"

#include "autograd/recompute.h"

namespace tandem::benchmarks {
namespace {

struct TokensAndPlaces : nn::Layer {
  TokensAndPlaces(int64_t vocabulary, int64_t length, int64_t width)
      : tokens(add_module("tokens", nn::Embedding(vocabulary, width))),
        places(add_module("places", nn::Embedding(length, width))) {}

  Tensor forward(const Tensor& text) const override {
    const Tensor x = tokens(text);
    return x + places(arange(text.size(1), {.device = text.device()}));
  }

  nn::Embedding& tokens;
  nn::Embedding& places;
};

struct TransformerBlock : nn::Layer {
  TransformerBlock(int64_t width, int64_t heads)
      : heads(heads),
        norm(add_module("norm", nn::LayerNorm({width}))),
        qkv(add_module("qkv", nn::Linear(width, 3 * width))),
        out(add_module("out", nn::Linear(width, width))),
        mlp(add_module(
            "mlp",
            nn::Sequential(nn::LayerNorm({width}), nn::Linear(width, 4 * width),
                           nn::GELU(), nn::Linear(4 * width, width)))) {}

  Tensor forward(const Tensor& input) const override {
    Tensors parts = qkv(norm(input)).chunk(3, 2);
    for (Tensor& part : parts) {
      part = part.unflatten(2, {heads, -1}).transpose(1, 2);
    }
    const Tensor mixed = nn::scaled_dot_product_attention(
        parts[0], parts[1], parts[2], {.is_causal = true});
    const Tensor x = input + out(mixed.transpose(1, 2).flatten(2));
    return x + mlp(x);
  }

  int64_t heads;
  nn::LayerNorm& norm;
  nn::Linear& qkv;
  nn::Linear& out;
  nn::Sequential& mlp;
};

}  // namespace

nn::Sequential make_gpt(const GptSizes& sizes) {
  const auto [batch, length, width, heads, layers, vocabulary] = sizes;
  nn::Sequential net(TokensAndPlaces(vocabulary, length, width));
  for (int64_t layer = 0; layer < layers; ++layer) {
    net.append(TransformerBlock(width, heads));
  }
  net.append(nn::LayerNorm({width}));
  net.append(nn::Linear(width, vocabulary));
  return net;
}

Tensors gpt_gradients(const nn::Sequential& gpt, const Tensor& text,
                      bool recomputes) {
  const size_t head = gpt.size() - 2;
  Tensor x = gpt.forward_slice(text, 0, 1);
  for (size_t i = 1; i < head; ++i) {
    const auto block = [&] { return gpt.forward_slice(x, i, i + 1); };
    x = recomputes ? recompute(block) : block();
  }
  const Tensor logits = gpt.forward_slice(x, head, gpt.size());
  const Tensor loss =
      nn::cross_entropy(logits.flatten(0, 1), text.roll(-1).flatten());
  return grad({loss}, gpt.parameters());
}

int64_t peak_bytes_of(const std::function<void()>& work) {
  reset_peak_memory();
  const int64_t before = memory_stats().live_bytes;
  work();
  return memory_stats().peak_bytes - before;
}

}  // namespace tandem::benchmarks
