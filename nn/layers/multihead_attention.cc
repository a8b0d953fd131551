#include "nn/multihead_attention.h"

#include <cmath>
#include <utility>

#include "autograd/factories.h"
#include "autograd/ops.h"
#include "autograd/attention.h"
#include "nn/dropout.h"
#include "nn/init.h"
#include "nn/resampling.h"
#include "tensor/fail.h"

namespace tandem::nn {
namespace {

using internal::fail;

int64_t checked_width(int64_t embed_dim, int64_t num_heads) {
  if (embed_dim < 1 || num_heads < 1 || embed_dim % num_heads != 0) {
    fail("MultiheadAttention: embed_dim ", embed_dim,
         " must be a positive multiple of num_heads ", num_heads);
  }
  return embed_dim;
}

void check_mask(const Tensor& mask) {
  if (mask.defined() && mask.dtype() != DType::kBool &&
      !internal::is_floating(mask.dtype())) {
    fail("MultiheadAttention: a mask must be bool or floating-point, not ",
         mask.dtype());
  }
}

Tensor additive(const Tensor& mask, DType dtype) {
  return (mask.dtype() == DType::kBool ? where(mask, -INFINITY, 0) : mask)
      .to(dtype);
}

// What all the masks add to the scores of `query` [N, heads, L, E] and `keys`
// keys. It is undefined if there are none.
Tensor joint_mask(const MultiheadAttentionCall& call, const Tensor& query,
                  int64_t keys) {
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
    if (mask.shape() != Shape{batch, keys} &&
        (batch > 1 || mask.shape() != Shape{keys})) {
      fail("MultiheadAttention: key_padding_mask must be ", Shape{batch, keys},
           ", but is ", mask.shape());
    }
    const Tensor padding =
        additive(mask.reshape({batch, 1, 1, keys}), query.dtype());
    sum = sum.defined() ? sum + padding : padding;
  }
  return sum;
}

}  // namespace

MultiheadAttention::MultiheadAttention(int64_t embed_dim, int64_t num_heads,
                                       const MultiheadAttentionOptions& options)
    : out_proj(
          add_module("out_proj", Linear(checked_width(embed_dim, num_heads),
                                        embed_dim, {options.bias}))),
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
  const auto xavier = [](int64_t rows, int64_t columns) {
    return init::xavier_uniform_(zeros({rows, columns}));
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
                options.bias ? zeros({3 * embed_dim}) : Tensor());
  if (options.bias) {
    init::zeros_(out_proj.bias);
  }
  const auto extra_row = [&] {
    return options.add_bias_kv ? init::xavier_normal_(zeros({1, 1, embed_dim}))
                               : Tensor();
  };
  add_parameter("bias_k", &Self::bias_k, extra_row());
  add_parameter("bias_v", &Self::bias_v, extra_row());
  set_constructor<Self>(embed_dim, num_heads, options);
}

void MultiheadAttention::check_sequences(const Tensor& query, const Tensor& key,
                                         const Tensor& value) const {
  const int64_t kdim = options_.kdim.value_or(embed_dim_),
                vdim = options_.vdim.value_or(embed_dim_);
  const int64_t rank = query.dim();
  const int64_t batch = options_.batch_first ? 0 : 1;
  if (rank < 2 || rank > 3 || key.dim() != rank || value.dim() != rank ||
      query.size(-1) != embed_dim_ || key.size(-1) != kdim ||
      value.size(-1) != vdim || key.size(0) != value.size(0) ||
      key.size(-2) != value.size(-2) ||
      (rank == 3 && query.size(batch) != key.size(batch))) {
    const char* keys = options_.batch_first ? "[N, S, " : "[S, N, ";
    fail("MultiheadAttention: expected ",
         options_.batch_first ? "[N, L, " : "[L, N, ", embed_dim_, "], ", keys,
         kdim, "] and ", keys, vdim, "], or these without N, but got ",
         query.shape(), ", ", key.shape(), " and ", value.shape());
  }
}

Tensors MultiheadAttention::project(const Tensor& query, const Tensor& key,
                                    const Tensor& value) const {
  for (const Tensor& packed : {in_proj_weight, in_proj_bias}) {
    if (packed.defined() && packed.size(0) != 3 * embed_dim_) {
      fail("MultiheadAttention: in_proj_weight and in_proj_bias need ",
           3 * embed_dim_, " rows, but one is ", packed.shape());
    }
  }
  if (in_proj_weight.defined() && query.is_same(key) && key.is_same(value)) {
    return linear(query, in_proj_weight, in_proj_bias).chunk(3, -1);
  }
  const Tensors weights =
      in_proj_weight.defined()
          ? in_proj_weight.chunk(3)
          : Tensors{q_proj_weight, k_proj_weight, v_proj_weight};
  const Tensors biases =
      in_proj_bias.defined() ? in_proj_bias.chunk(3) : Tensors(3);
  return {linear(query, weights[0], biases[0]),
          linear(key, weights[1], biases[1]),
          linear(value, weights[2], biases[2])};
}

// From the query, the key and the value, each [N, length, E].
AttentionOutput MultiheadAttention::attend(
    Tensors projected, const MultiheadAttentionCall& call) const {
  const int64_t keys = projected[1].size(1);
  for (const int i : {1, 2}) {
    Tensor& x = projected[i];
    if (options_.add_bias_kv) {
      x = cat({x, (i == 1 ? bias_k : bias_v).expand({x.size(0), -1, -1})}, 1);
    }
    x = options_.add_zero_attn ? pad(x, {0, 0, 0, 1}) : x;
  }
  const auto split_heads = [&](const Tensor& x) {
    return x.unflatten(2, {num_heads_, embed_dim_ / num_heads_})
        .transpose(1, 2);
  };
  const auto join_heads = [](const Tensor& x) {
    return x.transpose(1, 2).flatten(2);
  };
  const Tensor q = split_heads(projected[0]), k = split_heads(projected[1]),
               v = split_heads(projected[2]);
  const int64_t added = k.size(2) - keys;
  const double p = is_training() ? options_.dropout : 0;

  check_mask(call.attn_mask);
  check_mask(call.key_padding_mask);
  if (!call.need_weights && call.is_causal &&
      !call.key_padding_mask.defined() && added == 0) {
    return {join_heads(scaled_dot_product_attention(
        q, k, v, {.dropout_p = p, .is_causal = true}))};
  }
  Tensor mask = joint_mask(call, q, keys);
  mask = mask.defined() && added > 0 ? pad(mask, {0, added}) : mask;
  if (!call.need_weights) {
    return {join_heads(scaled_dot_product_attention(
        q, k, v, {.attn_mask = mask, .dropout_p = p}))};
  }
  const Tensor scores = matmul(q / std::sqrt(q.size(3)), k.transpose(2, 3));
  const Tensor weights =
      dropout((mask.defined() ? scores + mask : scores).softmax(3), p);
  return {join_heads(matmul(weights, v)),
          call.average_attn_weights ? weights.mean(1) : weights};
}

AttentionOutput MultiheadAttention::forward(
    const Tensor& query, const Tensor& key, const Tensor& value,
    const MultiheadAttentionCall& call) const {
  check_members();
  return internal::naming_errors(*this, [&]() -> AttentionOutput {
    check_sequences(query, key, value);
    const bool batched = query.dim() == 3;
    Tensors projected = project(query, key, value);
    for (Tensor& x : projected) {
      x = !batched               ? x.unsqueeze(0)
          : options_.batch_first ? x
                                 : x.transpose(0, 1);
    }
    const auto [mixed, weights] = attend(std::move(projected), call);
    if (!batched) {
      return {out_proj(mixed[0]), weights.defined() ? weights[0] : weights};
    }
    return {out_proj(options_.batch_first ? mixed : mixed.transpose(0, 1)),
            weights};
  });
}

Tensor generate_square_subsequent_mask(int64_t size, TensorOptions options) {
  return full({size, size}, -INFINITY, options).triu(1);
}

}  // namespace tandem::nn
