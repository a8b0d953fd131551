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
  // Grouped-query attention: the key and the value may each have fewer heads
  // (dimension -3) than the query, if that number divides the query's. Adjacent
  // heads of the query then share one.
  bool enable_gqa = false;
};

// `query` is [..., L, E], `key` [..., S, E] and `value` [..., S, V]. Its memory
// grows with L + S. Only a second derivative, a mask's gradient and float64 on
// the CPU hold all L by S scores. On a GPU, half types run on cuDNN's fused
// kernels, whose dropout has no second derivative (docs/cuda.md).
// Under compile(), each `scale` and `dropout_p` has a plan of its own.
Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key,
                                    const Tensor& value,
                                    const AttentionOptions& options = {});

}  // namespace tandem::nn
