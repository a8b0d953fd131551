// A small GPT-2 (Radford et al., 2019) whose tokens are bytes.
#pragma once

#include <cstdint>
#include <vector>

#include "tandem.h"

namespace tandem::demos {

inline constexpr int64_t kVocabulary = 256;
inline constexpr int64_t kContext =
    128;  // The most bytes that it sees at once.

// What a block has computed for the bytes so far, as [B, heads, T, size]. With
// it, a further byte needs only its own row of the attention.
struct KeysAndValues {
  Tensor keys, values;
};

struct TransformerBlock : nn::Module {
  static constexpr int64_t kWidth = 128;
  static constexpr int64_t kHeads = 4;

  // x is [B, T, kWidth]. After a cache that is not empty, T is 1.
  Tensor forward(const Tensor& x, KeysAndValues* cache) const {
    const Tensors qkv = to_qkv(norm1(x))
                            .unflatten(2, {3, kHeads, kWidth / kHeads})
                            .permute({2, 0, 3, 1, 4})
                            .unbind();
    KeysAndValues seen{qkv[1], qkv[2]};
    const bool goes_on = cache != nullptr && cache->keys.defined();
    if (goes_on) {
      seen = {cat({cache->keys, seen.keys}, 2),
              cat({cache->values, seen.values}, 2)};
    }
    if (cache != nullptr) {
      *cache = seen;
    }
    // No byte may see a later one. The newest sees them all.
    const Tensor heads = nn::scaled_dot_product_attention(
        qkv[0], seen.keys, seen.values, {.is_causal = !goes_on});
    const Tensor y = x + from_heads(heads.transpose(1, 2).flatten(2));
    return y + mlp(norm2(y));
  }

  nn::LayerNorm& norm1 = add_module("norm1", nn::LayerNorm(kWidth));
  nn::Linear& to_qkv = add_module("to_qkv", nn::Linear(kWidth, 3 * kWidth));
  nn::Linear& from_heads = add_module("from_heads", nn::Linear(kWidth, kWidth));
  nn::LayerNorm& norm2 = add_module("norm2", nn::LayerNorm(kWidth));
  nn::Sequential& mlp = add_module(
      "mlp", nn::Sequential(nn::Linear(kWidth, 4 * kWidth), nn::GELU(),
                            nn::Linear(4 * kWidth, kWidth)));
};

struct Gpt : nn::Layer {
  static constexpr int64_t kWidth = TransformerBlock::kWidth;

  struct Cache {
    int64_t length = 0;
    std::vector<KeysAndValues> blocks;
  };

  explicit Gpt(int64_t depth = 4) {
    for (int64_t i = 0; i < depth; ++i) {
      blocks.append(TransformerBlock());
    }
    for (const Tensor& parameter : parameters()) {
      if (parameter.dim() == 2) {
        nn::init::normal_(parameter, 0, 0.02);
      }
    }
  }

  // From int64 [B, T] to the logits [B, T, 256] of the byte after each.
  Tensor forward(const Tensor& bytes) const override {
    return forward(bytes, nullptr);
  }

  // The bytes follow those in the cache, and join them.
  Tensor forward(const Tensor& bytes, Cache* cache) const {
    const int64_t start = cache != nullptr ? cache->length : 0;
    Tensor x = tokens(bytes) + positions.weight.narrow(0, start, bytes.size(1));
    if (cache != nullptr) {
      cache->length += bytes.size(1);
      cache->blocks.resize(blocks.size());
    }
    for (size_t i = 0; i < blocks.size(); ++i) {
      x = blocks[i].forward(x, cache != nullptr ? &cache->blocks[i] : nullptr);
    }
    return nn::linear(norm(x), tokens.weight);  // One table serves both ends.
  }

  nn::Embedding& tokens =
      add_module("tokens", nn::Embedding(kVocabulary, kWidth));
  nn::Embedding& positions =
      add_module("positions", nn::Embedding(kContext, kWidth));
  nn::ModuleList<TransformerBlock>& blocks =
      add_module("blocks", nn::ModuleList<TransformerBlock>());
  nn::LayerNorm& norm = add_module("norm", nn::LayerNorm(kWidth));
};

// Adds `count` bytes to `text`, [B, T], each drawn from the `top_k` likeliest.
inline Tensor generate(const Gpt& model, Tensor text, int64_t count,
                       int64_t top_k) {
  const NoGradGuard no_grad;
  Gpt::Cache cache;
  for (int64_t i = 0; i < count; ++i) {
    // Once the positions have run out, it starts again from the latest half.
    if (cache.length == kContext) {
      cache = {};
    }
    const Tensor unseen = text.slice(1, cache.length > 0 ? -1 : -kContext / 2);
    const auto [logits, bytes] =
        model.forward(unseen, &cache).select(1, -1).topk(top_k);
    const Tensor choice =
        distributions::Categorical({.logits = logits}).sample();
    text = cat({text, bytes.gather(1, choice.unsqueeze(1))}, 1);
  }
  return text;
}

}  // namespace tandem::demos
