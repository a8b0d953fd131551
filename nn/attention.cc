#include "nn/attention.h"

#include <cmath>

#include "autograd/factories.h"
#include "autograd/ops.h"
#include "autograd/tape/tensor_impl.h"
#include "nn/dropout.h"
#include "tensor/fail.h"

namespace tandem::nn {

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key,
                                    const Tensor& value,
                                    const AttentionOptions& options) {
  constexpr const char* kName = "scaled_dot_product_attention";
  const auto rank = [](const Tensor& x) {
    return internal::array_of(x, kName).rank();
  };
  if (std::min({rank(query), rank(key), rank(value)}) < 2 ||
      query.size(-1) != key.size(-1) || key.size(-2) != value.size(-2)) {
    internal::fail(
        kName, ": expected [..., L, E], [..., S, E] and [..., S, V], but got ",
        query.shape(), ", ", key.shape(), " and ", value.shape());
  }
  Tensor scores = matmul(query, key.transpose(-2, -1)) *
                  options.scale.value_or(1 / std::sqrt(query.size(-1)));
  if (options.is_causal) {
    const Tensor sees =
        ones({query.size(-2), key.size(-2)}, {DType::kBool, query.device()})
            .tril();
    scores = where(sees, scores, -INFINITY);
  }
  const Tensor& mask = options.attn_mask;
  if (!mask.defined() || scores.numel() == 0) {
    return matmul(dropout(scores.softmax(-1), options.dropout_p), value);
  }
  if (!internal::broadcasts_to(mask.shape(), scores.shape())) {
    internal::fail(kName, ": the mask ", mask.shape(),
                   " does not broadcast to the scores, ", scores.shape());
  }
  scores = mask.dtype() == DType::kBool ? where(mask, scores, -INFINITY)
                                        : scores + mask;
  const Tensor blind = scores.detach().amax(-1, true) == -INFINITY;
  const Tensor weights = where(blind, 0, where(blind, 0, scores).softmax(-1));
  return matmul(dropout(weights, options.dropout_p), value);
}

}  // namespace tandem::nn
