// Attention with several heads, and the projections around it.
//
//   auto [output, weights] = attention(x, x, x, {.attn_mask = mask});
//
// Sequences are [L, N, E], or [N, L, E] with batch_first, or [L, E].
#pragma once

#include <cstdint>
#include <optional>

#include "nn/linear.h"
#include "nn/module.h"

namespace tandem::nn {

struct MultiheadAttentionOptions {
  double dropout = 0;
  bool bias = true;
  bool add_bias_kv = false;    // Appends a learned key and value.
  bool add_zero_attn = false;  // Appends a key and a value of zeros.
  std::optional<int64_t> kdim, vdim;
  bool batch_first = false;
  std::optional<Device> device;
  std::optional<DType> dtype;
};

// In a bool mask, true hides a key. As in PyTorch, that is the opposite of
// scaled_dot_product_attention(). Any other mask is added to the scores.
struct MultiheadAttentionCall {
  Tensor key_padding_mask;   // [N, S].
  bool need_weights = true;  // False saves time and memory.
  Tensor attn_mask;          // [L, S] or [N * heads, L, S].
  bool average_attn_weights = true;
  bool is_causal = false;  // attn_mask is causal, and may be omitted.
};

struct AttentionOutput {
  Tensor output;
  Tensor weights;  // [N, L, S], or [N, heads, L, S] if not averaged.
};

// Its masks are as in MultiheadAttentionCall.
struct MultiheadAttentionForwardOptions {
  bool training = true;
  Tensor key_padding_mask;
  bool need_weights = true;
  Tensor attn_mask;
  bool use_separate_proj_weight = false;  // These three, not in_proj_weight.
  Tensor q_proj_weight, k_proj_weight, v_proj_weight;
  bool average_attn_weights = true;
  bool is_causal = false;
  bool batch_first = false;  // PyTorch's function lacks this one.
};

// `in_proj_weight` is [3 E, E], and `bias_k` and `bias_v` are [1, 1, E]. Any
// bias may be undefined.
AttentionOutput multi_head_attention_forward(
    const Tensor& query, const Tensor& key, const Tensor& value,
    int64_t embed_dim, int64_t num_heads, const Tensor& in_proj_weight,
    const Tensor& in_proj_bias, const Tensor& bias_k, const Tensor& bias_v,
    bool add_zero_attn, double dropout_p, const Tensor& out_proj_weight,
    const Tensor& out_proj_bias,
    const MultiheadAttentionForwardOptions& options = {});

class MultiheadAttention : public Module {
 public:
  MultiheadAttention(int64_t embed_dim, int64_t num_heads,
                     const MultiheadAttentionOptions& options = {});

  AttentionOutput forward(const Tensor& query, const Tensor& key,
                          const Tensor& value,
                          const MultiheadAttentionCall& call = {}) const;
  AttentionOutput operator()(const Tensor& query, const Tensor& key,
                             const Tensor& value,
                             const MultiheadAttentionCall& call = {}) const {
    return forward(query, key, value, call);
  }

  // in_proj_weight packs q, k and v, unless kdim or vdim is not embed_dim.
  Tensor in_proj_weight, q_proj_weight, k_proj_weight, v_proj_weight;
  Tensor in_proj_bias, bias_k, bias_v;
  Linear& out_proj;

 private:
  int64_t embed_dim_, num_heads_;
  MultiheadAttentionOptions options_;
};

// [size, size], with minus infinity above the diagonal and zeros elsewhere.
Tensor generate_square_subsequent_mask(int64_t size,
                                       TensorOptions options = {});

}  // namespace tandem::nn
