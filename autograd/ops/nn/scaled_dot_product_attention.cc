#include <algorithm>
#include <cmath>

#include "autograd/attention.h"
#include "autograd/ops/common.h"
#include "autograd/ops/nn/routines.h"
#include "autograd/ops/shape/views.h"
#include "tensor/runtime/find_backend.h"

namespace tandem::nn {
namespace {

constexpr const char* kName = "scaled_dot_product_attention";

Shape with_matrix(Shape batch, int64_t rows, int64_t columns) {
  batch.push_back(rows);
  batch.push_back(columns);
  check_shape(kName, batch);
  return batch;
}

// Broadcasts the matrices of `x` over `batch`, and folds that to [B, H].
Tensor as_heads(const Tensor& x, const Shape& batch) {
  const Shape shape = with_matrix(batch, x.size(-2), x.size(-1));
  Tensor all = x.shape() == shape ? x : x.expand(shape);
  if (batch.size() == 2) {
    return all;
  }
  const bool has_heads = batch.size() > 2;
  return all.reshape({numel({batch.begin(), batch.end() - (has_heads ? 1 : 0)}),
                      has_heads ? batch.back() : 1, x.size(-2), x.size(-1)});
}

bool learns(const Tensor& mask) {
  return mask.defined() && mask.requires_grad() && is_grad_enabled();
}

// The mask as the device's routine takes it, [B, H, L or 1, S or 1].
Tensor as_bias(Tensor mask, const Shape& batch, const Tensor& query) {
  mask = internal::bring_to(query.device(), mask).tensor();
  while (mask.dim() < 2) {
    mask = mask.unsqueeze(0);
  }
  for (int64_t d = 0; d < mask.dim() && !mask.requires_grad(); ++d) {
    if (mask.strides()[d] == 0 && mask.size(d) > 1) {
      mask = mask.narrow(d, 0, 1);  // Copy no more than it really holds.
    }
  }
  // A GPU's routines read a mask of any type and layout. They save it, while
  // the caller is free to refill its own. A compiled step drops a needless
  // clone.
  if (!query.device().is_cpu()) {
    return as_heads(learns(mask)        ? mask.to(query.dtype())
                    : is_grad_enabled() ? mask.clone()
                                        : mask,
                    batch);
  }
  // The CPU's wants the queries of one key next to each other.
  const Tensor bias = internal::additive_mask(mask, widened(query.dtype()));
  return as_heads(internal::in_row_major(bias.transpose(-2, -1)), batch)
      .transpose(2, 3);
}

void check_operands(const Tensor& query, const Tensor& key,
                    const Tensor& value) {
  const auto rank = [](const Tensor& x) { return shape_of(kName, x).size(); };
  if (std::min({rank(query), rank(key), rank(value)}) < 2 ||
      query.size(-1) != key.size(-1) || key.size(-2) != value.size(-2)) {
    fail(kName, ": expected [..., L, E], [..., S, E] and [..., S, V], but got ",
         query.shape(), ", ", key.shape(), " and ", value.shape());
  }
  if (!is_floating(query.dtype()) || key.dtype() != query.dtype() ||
      value.dtype() != query.dtype()) {
    fail(kName, ": needs three tensors of one floating-point type, but got ",
         query.dtype(), ", ", key.dtype(), " and ", value.dtype());
  }
}

void check_groups(const Tensor& query, const Tensor& key, const Tensor& value) {
  const auto divides = [&](const Tensor& x) {
    return x.dim() >= 3 &&
           (x.size(-3) == query.size(-3) ||
            (x.size(-3) > 0 && query.size(-3) % x.size(-3) == 0));
  };
  if (query.dim() < 3 || !divides(key) || !divides(value)) {
    fail(kName,
         ": with enable_gqa, the numbers of heads (dimension -3) of the key "
         "and the value must divide the query's, but the three are ",
         query.shape(), ", ", key.shape(), " and ", value.shape());
  }
}

// Whether to attend with the heads that the key and the value have, each for a
// group of the query's. A GPU's routines can, and so need no copy of them.
bool keeps_groups(const Tensor& query, const Tensor& key, const Tensor& value,
                  bool enable_gqa) {
  return !query.device().is_cpu() && query.dim() > 3 && key.dim() >= 3 &&
         value.dim() >= 3 && key.size(-3) == value.size(-3) &&
         key.size(-3) < query.size(-3) && (enable_gqa || key.size(-3) == 1);
}

Shape with_heads(Shape batch, int64_t heads) {
  batch.back() = heads;
  return batch;
}

// With `grouped`, the key and the value have fewer heads than the query.
Tensor attend_batches(const Tensor& query, const Tensor& key,
                      const Tensor& value, bool grouped,
                      const AttentionOptions& options) {
  const auto batch_seen = [&](const Tensor& x) {
    return grouped ? with_heads(batch_of(x.shape()), 1) : batch_of(x.shape());
  };
  const int64_t queries = query.size(-2);
  const int64_t keys = key.size(-2);
  const Shape scored =
      broadcast_shapes(kName, batch_of(query.shape()), batch_seen(key));
  const Shape batch = broadcast_shapes(kName, scored, batch_seen(value));
  Tensor bias;
  if (const Tensor& mask = options.attn_mask; mask.defined()) {
    if (mask.dtype() != DType::kBool && !is_floating(mask.dtype())) {
      fail(kName, ": the mask must be bool or floating-point, not ",
           mask.dtype(), "; for one of ones and zeros, pass mask != 0");
    }
    const Shape scores = with_matrix(scored, queries, keys);
    if (!broadcasts_to(mask.shape(), scores)) {
      fail(kName, ": the mask ", mask.shape(),
           " does not broadcast to the scores, ", scores);
    }
    bias = as_bias(mask, batch, query).expand({-1, -1, queries, keys});
  }
  const Shape key_batch = grouped ? with_heads(batch, key.size(-3)) : batch;
  const Tensor heads[] = {as_heads(query, batch), as_heads(key, key_batch),
                          as_heads(value, key_batch)};
  const Tensor result = internal::attend(
      kName, heads[0], heads[1], heads[2], bias,
      {.scale = options.scale.value_or(1 / std::sqrt(query.size(-1))),
       .dropout = options.dropout_p,
       .causal = options.is_causal ? 1 : 0});
  return batch.size() == 2
             ? result
             : result.reshape(with_matrix(batch, queries, value.size(-1)));
}

}  // namespace

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key,
                                    const Tensor& value,
                                    const AttentionOptions& options) {
  if (is_autocast_enabled()) {
    return with_autocast(
        kName,
        [&](const auto&... all) {
          return scaled_dot_product_attention(all..., options);
        },
        query, key, value);
  }
  check_operands(query, key, value);
  // Rounded scores overflow, and a rounded result spoils the gradients. So only
  // a routine, whose scores stay in float32, gets a half type.
  if (is_half(query) &&
      (learns(options.attn_mask) || query.device().is_meta() ||
       !internal::backend(query.device()).takes_halves(Op::kAttention))) {
    return scaled_dot_product_attention(widened(query), widened(key),
                                        widened(value), options)
        .to(query.dtype());
  }
  if (!(options.dropout_p >= 0 && options.dropout_p <= 1)) {
    fail(kName, ": dropout_p must be between 0 and 1, but is ",
         options.dropout_p);
  }
  if (options.enable_gqa) {
    check_groups(query, key, value);
  }
  const bool grouped = keeps_groups(query, key, value, options.enable_gqa);
  if (options.enable_gqa && !grouped) {
    const Tensor all_keys = internal::repeat_heads(key, query.size(-3));
    return attend_batches(query, all_keys,
                          internal::repeat_heads(value, query.size(-3)),
                          /*grouped=*/false, options);
  }
  return attend_batches(query, key, value, grouped, options);
}

}  // namespace tandem::nn
