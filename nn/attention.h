// Attention (Vaswani et al., 2017).
#pragma once

#include <optional>

#include "autograd/tensor.h"

namespace tandem::nn {

struct AttentionOptions {
  // Broadcasts to [..., L, S]. If bool, true lets a query see a key; if not, it
  // is added to the scores. A query that sees no key gives zeros.
  Tensor attn_mask;
  double dropout_p = 0;
  bool is_causal = false;       // Query i sees keys 0 to i.
  std::optional<double> scale;  // By default, 1 / sqrt(E).
};

// `query` is [..., L, E], `key` [..., S, E] and `value` [..., S, V]. All L by S
// scores are held in memory.
Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key,
                                    const Tensor& value,
                                    const AttentionOptions& options = {});

}  // namespace tandem::nn
