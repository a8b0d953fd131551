// The GPT of the workloads, and its gradients with and without recompute().
#pragma once

#include <cstdint>
#include <functional>

#include "tandem.h"

namespace tandem::benchmarks {

struct GptSizes {
  int64_t batch = 12, length = 64, width = 128, heads = 4, layers = 4;
  int64_t vocabulary = 65;
};

// The embeddings, a block for each layer, a norm and a linear head.
nn::Sequential make_gpt(const GptSizes& sizes);

// The same as GPT-2 has it: the head has no bias, and its weight is the tokens'
// embedding.
nn::Sequential make_tied_gpt(const GptSizes& sizes);

// The same blocks without the causal mask, and a norm.
nn::Sequential make_encoder(int64_t width, int64_t heads, int64_t layers);

// The parameters' gradients, for predicting each token of `text` from those
// before it.
Tensors gpt_gradients(const nn::Sequential& gpt, const Tensor& text,
                      bool recomputes);

// The most tensor memory that `work` takes on top of what was live.
int64_t peak_bytes_of(const std::function<void()>& work);

}  // namespace tandem::benchmarks
