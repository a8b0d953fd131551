// Attention (Vaswani et al., 2017).
#pragma once

#include <optional>

#include "autograd/tensor.h"

namespace tandem::nn {

struct AttentionOptions {
  // Broadcasts to [..., L, S]. If bool, true lets a query see a key; if
  // floating-point, it is added to the scores. A query that sees no key gives
  // zeros.
  Tensor attn_mask;
  double dropout_p = 0;
  bool is_causal = false;       // Query i sees keys 0 to i.
  std::optional<double> scale;  // By default, 1 / sqrt(E).
};

// `query` is [..., L, E], `key` [..., S, E] and `value` [..., S, V]. In float32
// on the CPU it works in tiles, so its memory grows with L + S. Otherwise, and
// for a second derivative or a mask's gradient, all L by S scores are held.
// Under compile(), each `scale` and `dropout_p` has a plan of its own.
Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key,
                                    const Tensor& value,
                                    const AttentionOptions& options = {});

}  // namespace tandem::nn
