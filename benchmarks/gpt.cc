#include "benchmarks/gpt.h"

#include <utility>

#include "autograd/recompute.h"

namespace tandem::benchmarks {
namespace {

struct TokensAndPlaces : nn::Layer {
  explicit TokensAndPlaces(const GptSizes& sizes)
      : tokens(
            add_module("tokens", nn::Embedding(sizes.vocabulary, sizes.width))),
        places(add_module("places", nn::Embedding(sizes.length, sizes.width))) {
  }

  Tensor forward(const Tensor& text) const override {
    const Tensor x = tokens(text);
    return x + places(arange(text.size(1), {.device = text.device()}));
  }

  nn::Embedding& tokens;
  nn::Embedding& places;
};

struct TransformerBlock : nn::Layer {
  TransformerBlock(int64_t width, int64_t heads, bool is_causal)
      : heads(heads),
        is_causal(is_causal),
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
        parts[0], parts[1], parts[2], {.is_causal = is_causal});
    const Tensor x = input + out(mixed.transpose(1, 2).flatten(2));
    return x + mlp(x);
  }

  int64_t heads;
  bool is_causal;
  nn::LayerNorm& norm;
  nn::Linear& qkv;
  nn::Linear& out;
  nn::Sequential& mlp;
};

nn::Sequential without_head(TokensAndPlaces embeddings, const GptSizes& sizes) {
  nn::Sequential net(std::move(embeddings));
  for (int64_t layer = 0; layer < sizes.layers; ++layer) {
    net.append(TransformerBlock(sizes.width, sizes.heads, /*is_causal=*/true));
  }
  net.append(nn::LayerNorm({sizes.width}));
  return net;
}

}  // namespace

nn::Sequential make_gpt(const GptSizes& sizes) {
  nn::Sequential net = without_head(TokensAndPlaces(sizes), sizes);
  net.append(nn::Linear(sizes.width, sizes.vocabulary));
  return net;
}

nn::Sequential make_encoder(int64_t width, int64_t heads, int64_t layers) {
  nn::Sequential net;
  for (int64_t layer = 0; layer < layers; ++layer) {
    net.append(TransformerBlock(width, heads, /*is_causal=*/false));
  }
  net.append(nn::LayerNorm({width}));
  return net;
}

nn::Sequential make_tied_gpt(const GptSizes& sizes) {
  TokensAndPlaces embeddings(sizes);
  // With the default of 1, the first logits would be in the hundreds.
  constexpr double kDeviation = 0.02;
  nn::init::normal_(embeddings.tokens.weight, 0, kDeviation);
  nn::init::normal_(embeddings.places.weight, 0, kDeviation);
  nn::Linear head(embeddings.tokens.weight);
  nn::Sequential net = without_head(std::move(embeddings), sizes);
  net.append(std::move(head));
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
