#include "nn/multihead_attention.h"

#include <cmath>

#include "autograd/attention.h"
#include "autograd/factories.h"
#include "autograd/op_tools.h"
#include "autograd/ops.h"
#include "autograd/resize.h"
#include "nn/dropout.h"
#include "nn/init.h"

namespace tandem::nn {
namespace {

using CallOptions = MultiheadAttentionForwardOptions;

int64_t checked_width(int64_t embed_dim, int64_t num_heads) {
  if (embed_dim < 1 || num_heads < 1 || embed_dim % num_heads != 0) {
    fail("MultiheadAttention: embed_dim ", embed_dim,
         " must be a positive multiple of num_heads ", num_heads);
  }
  return embed_dim;
}

// What a mask adds to the scores.
Tensor additive(const Tensor& mask, DType dtype) {
  return (mask.dtype() == DType::kBool ? where(mask, -INFINITY, 0) : mask)
      .to(dtype);
}

// The key_padding_mask as [N, 1, 1, keys].
Tensor padding_mask(const Tensor& mask, int64_t batch, int64_t keys) {
  if (mask.shape() != Shape{batch, keys} &&
      (batch > 1 || mask.shape() != Shape{keys})) {
    fail("MultiheadAttention: key_padding_mask must be ", Shape{batch, keys},
         ", but is ", mask.shape());
  }
  return mask.reshape({batch, 1, 1, keys});
}

// What all the masks add to the scores of `query` [N, heads, L, E] and `keys`
// keys. It is undefined if there are none.
Tensor joint_mask(const CallOptions& call, const Tensor& query, int64_t keys) {
  const auto [batch, heads, queries, width] = query.sizes<4>();
  Tensor sum;
  if (const Tensor& mask = call.attn_mask; mask.defined()) {
    const Shape shared{queries, keys}, each{batch * heads, queries, keys};
    if (mask.shape() != shared && mask.shape() != each) {
      fail("MultiheadAttention: attn_mask must be ", shared, " or ", each,
           ", but is ", mask.shape());
    }
    sum = additive(mask.dim() == 3 ? mask.unflatten(0, {batch, heads}) : mask,
                   query.dtype());
  } else if (call.is_causal) {
    sum = query.new_full({queries, keys}, -INFINITY).triu(1);
  }
  if (const Tensor& mask = call.key_padding_mask; mask.defined()) {
    const Tensor padding =
        additive(padding_mask(mask, batch, keys), query.dtype());
    sum = sum.defined() ? sum + padding : padding;
  }
  return sum;
}

void check_arguments(const Tensor& query, const Tensor& key,
                     const Tensor& value, int64_t embed_dim,
                     const CallOptions& call) {
  const bool separate = call.use_separate_proj_weight;
  const int64_t kdim = separate ? call.k_proj_weight.size(-1) : embed_dim,
                vdim = separate ? call.v_proj_weight.size(-1) : embed_dim;
  const int64_t rank = query.dim();
  const int64_t batch = call.batch_first ? 0 : 1;
  if (rank < 2 || rank > 3 || key.dim() != rank || value.dim() != rank ||
      query.size(-1) != embed_dim || key.size(-1) != kdim ||
      value.size(-1) != vdim || key.size(0) != value.size(0) ||
      key.size(-2) != value.size(-2) ||
      (rank == 3 && query.size(batch) != key.size(batch))) {
    const char* keys = call.batch_first ? "[N, S, " : "[S, N, ";
    fail("MultiheadAttention: expected ",
         call.batch_first ? "[N, L, " : "[L, N, ", embed_dim, "], ", keys, kdim,
         "] and ", keys, vdim, "], or these without N, but got ", query.shape(),
         ", ", key.shape(), " and ", value.shape());
  }
  for (const Tensor& mask : {call.attn_mask, call.key_padding_mask}) {
    if (mask.defined() && mask.dtype() != DType::kBool &&
        !is_floating(mask.dtype())) {
      fail("MultiheadAttention: a mask must be bool or floating-point, not ",
           mask.dtype());
    }
  }
}

// The input projections. Self-attention takes one product for all three.
Tensors project(const Tensor& query, const Tensor& key, const Tensor& value,
                const Tensor& weight, const Tensor& bias,
                const CallOptions& call) {
  for (const Tensor& packed : {weight, bias}) {
    if (packed.defined() && packed.size(0) != 3 * query.size(-1)) {
      fail("MultiheadAttention: in_proj_weight and in_proj_bias need ",
           3 * query.size(-1), " rows, but one is ", packed.shape());
    }
  }
  const bool separate = call.use_separate_proj_weight;
  if (!separate && query.is_same(key) && key.is_same(value)) {
    return linear(query, weight, bias).chunk(3, -1);
  }
  const Tensors weights =
      separate
          ? Tensors{call.q_proj_weight, call.k_proj_weight, call.v_proj_weight}
          : weight.chunk(3);
  const Tensors biases = bias.defined() ? bias.chunk(3) : Tensors(3);
  return {linear(query, weights[0], biases[0]),
          linear(key, weights[1], biases[1]),
          linear(value, weights[2], biases[2])};
}

// Attention on [N, heads, length, E / heads]. The masks cover the first `keys`
// keys, and `p` is the dropout.
AttentionOutput attend(const Tensor& q, const Tensor& k, const Tensor& v,
                       int64_t keys, double p, const CallOptions& call) {
  const int64_t added = k.size(2) - keys;
  const Tensor& padding = call.key_padding_mask;
  // These need no mask of L by S.
  if (!call.need_weights && call.is_causal && added == 0 &&
      (!padding.defined() ||
       (padding.dtype() == DType::kBool && !call.attn_mask.defined()))) {
    const Tensor sees = padding.defined()
                            ? padding_mask(padding, q.size(0), keys) == 0
                            : Tensor();
    return {scaled_dot_product_attention(
        q, k, v, {.attn_mask = sees, .dropout_p = p, .is_causal = true})};
  }
  Tensor mask = joint_mask(call, q, keys);
  mask = mask.defined() && added > 0 ? pad(mask, {0, added}) : mask;
  if (!call.need_weights) {
    return {scaled_dot_product_attention(q, k, v,
                                         {.attn_mask = mask, .dropout_p = p})};
  }
  const Tensor scores = matmul(q / std::sqrt(q.size(3)), k.transpose(2, 3));
  const Tensor weights =
      dropout((mask.defined() ? scores + mask : scores).softmax(3), p);
  return {matmul(weights, v),
          call.average_attn_weights ? weights.mean(1) : weights};
}

}  // namespace

AttentionOutput multi_head_attention_forward(
    const Tensor& query, const Tensor& key, const Tensor& value,
    int64_t embed_dim, int64_t num_heads, const Tensor& in_proj_weight,
    const Tensor& in_proj_bias, const Tensor& bias_k, const Tensor& bias_v,
    bool add_zero_attn, double dropout_p, const Tensor& out_proj_weight,
    const Tensor& out_proj_bias,
    const MultiheadAttentionForwardOptions& options) {
  check_arguments(query, key, value, checked_width(embed_dim, num_heads),
                  options);
  if (bias_k.defined() != bias_v.defined()) {
    fail("MultiheadAttention: needs both bias_k and bias_v, or neither");
  }
  const bool batched = query.dim() == 3;
  const auto swap_batch = [&](const Tensor& x) {
    return options.batch_first ? x : x.transpose(0, 1);
  };
  Tensors qkv =
      project(query, key, value, in_proj_weight, in_proj_bias, options);
  for (Tensor& x : qkv) {
    x = batched ? swap_batch(x) : x.unsqueeze(0);  // [N, length, E].
  }
  const int64_t keys = qkv[1].size(1);
  for (const int i : {1, 2}) {
    Tensor& x = qkv[i];
    if (bias_k.defined()) {
      x = cat({x, (i == 1 ? bias_k : bias_v)
                      .reshape({1, 1, -1})
                      .expand({x.size(0), -1, -1})},
              1);
    }
    x = add_zero_attn ? pad(x, {0, 0, 0, 1}) : x;
  }
  for (Tensor& x : qkv) {
    x = x.unflatten(2, {num_heads, embed_dim / num_heads}).transpose(1, 2);
  }
  const auto [heads, weights] = attend(
      qkv[0], qkv[1], qkv[2], keys, options.training ? dropout_p : 0, options);
  const Tensor joined = heads.transpose(1, 2).flatten(2);
  return {linear(batched ? swap_batch(joined) : joined[0], out_proj_weight,
                 out_proj_bias),
          batched || !weights.defined() ? weights : weights[0]};
}

MultiheadAttention::MultiheadAttention(int64_t embed_dim, int64_t num_heads,
                                       const MultiheadAttentionOptions& options)
    : out_proj(add_module(
          "out_proj", Linear(checked_width(embed_dim, num_heads), embed_dim,
                             {options.bias, options.device, options.dtype}))),
      embed_dim_(embed_dim),
      num_heads_(num_heads),
      options_(options) {
  if (!(options.dropout >= 0 && options.dropout <= 1)) {
    fail("MultiheadAttention: dropout must be between 0 and 1, but is ",
         options.dropout);
  }
  using Self = MultiheadAttention;
  const int64_t kdim = options.kdim.value_or(embed_dim),
                vdim = options.vdim.value_or(embed_dim);
  const TensorOptions place{options.dtype, options.device};
  const auto xavier = [&](int64_t rows, int64_t columns) {
    return init::xavier_uniform_(zeros({rows, columns}, place));
  };
  const bool packs = kdim == embed_dim && vdim == embed_dim;
  add_parameter("in_proj_weight", &Self::in_proj_weight,
                packs ? xavier(3 * embed_dim, embed_dim) : Tensor());
  add_parameter("q_proj_weight", &Self::q_proj_weight,
                packs ? Tensor() : xavier(embed_dim, embed_dim));
  add_parameter("k_proj_weight", &Self::k_proj_weight,
                packs ? Tensor() : xavier(embed_dim, kdim));
  add_parameter("v_proj_weight", &Self::v_proj_weight,
                packs ? Tensor() : xavier(embed_dim, vdim));
  add_parameter("in_proj_bias", &Self::in_proj_bias,
                options.bias ? zeros({3 * embed_dim}, place) : Tensor());
  if (options.bias) {
    init::zeros_(out_proj.bias);
  }
  const auto extra_row = [&] {
    return options.add_bias_kv
               ? init::xavier_normal_(zeros({1, 1, embed_dim}, place))
               : Tensor();
  };
  add_parameter("bias_k", &Self::bias_k, extra_row());
  add_parameter("bias_v", &Self::bias_v, extra_row());
  set_constructor<Self>(embed_dim, num_heads, options);
}

AttentionOutput MultiheadAttention::forward(
    const Tensor& query, const Tensor& key, const Tensor& value,
    const MultiheadAttentionCall& call) const {
  check_members();
  return internal::naming_errors(*this, [&] {
    // get_parameter() makes newly assigned parameters require grad, as calling
    // out_proj would.
    return multi_head_attention_forward(
        query, key, value, embed_dim_, num_heads_, in_proj_weight, in_proj_bias,
        bias_k, bias_v, options_.add_zero_attn, options_.dropout,
        out_proj.get_parameter("weight"), out_proj.bias,
        {is_training(), call.key_padding_mask, call.need_weights,
         call.attn_mask, !in_proj_weight.defined(), q_proj_weight,
         k_proj_weight, v_proj_weight, call.average_attn_weights,
         call.is_causal, options_.batch_first});
  });
}

Tensor generate_square_subsequent_mask(int64_t size, TensorOptions options) {
  return full({size, size}, -INFINITY, options).triu(1);
}

}  // namespace tandem::nn
