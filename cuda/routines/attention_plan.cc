// cuDNN recognizes attention by the pattern of its operations. So these graphs
// are those that NVIDIA's cudnn-frontend library sends to cuDNN 9.6 to 9.20,
// down to the order of the factors and the types of the temporaries.
#include "cuda/routines/attention_plan.h"

#include <algorithm>
#include <climits>
#include <limits>

#include "cuda/routines/cudnn_graph_builder.h"

namespace tandem::internal::cuda {
namespace {

// A stride, like an address, is a multiple of 16 bytes.
constexpr int64_t kAlignedElements = CudnnGraphBuilder::kAlignment / 2;
constexpr int64_t kMaxGridSize = 65535;

class AttentionGraph : FusedOperand {
 public:
  AttentionGraph(const Cudnn& cudnn, const AttentionSpec& spec)
      : spec_(spec),
        builder_(cudnn),
        // Before 9.10, cuDNN wants a finite score for the keys that it hides.
        hidden_score_(cudnn.cudnnGetVersion() < 91000
                          ? std::numeric_limits<float>::lowest()
                          : -std::numeric_limits<float>::infinity()),
        kept_share_(1 - static_cast<float>(spec.attributes.dropout)),
        per_query_(row_major({spec.batch, spec.heads, spec.queries, 1})),
        query_(half_operand(kQuery, fused_layout(spec.query))),
        key_transposed_(
            half_operand(kKey, transposed_matrices(fused_layout(spec.key)))),
        result_(output(kResult, spec.result_shape())),
        log_sum_exp_(builder_.operand(kLogSumExp, DType::kFloat32, per_query_)),
        scale_(builder_.constant(static_cast<float>(spec.attributes.scale))) {
    spec.is_gradient ? backward() : forward();
  }

  const CudnnGraph& graph() const { return builder_.graph(); }

 private:
  using Value = CudnnGraphBuilder::Value;
  using Result = CudnnGraphBuilder::Result;

  // O = dropout(softmax(Q K^T scale + bias)) V
  void forward() {
    const Value scores = hide_later_keys(biased_scores());
    const Value peaks = reduce_rows(CUDNN_REDUCE_TENSOR_MAX, scores);
    const Value terms = exp(subtract(scores, peaks));
    const Value sums = reduce_rows(CUDNN_REDUCE_TENSOR_ADD, terms);
    builder_.pointwise(CUDNN_POINTWISE_ADD,
                       {peaks, builder_.pointwise(CUDNN_POINTWISE_LOG, {sums})},
                       log_sum_exp_);
    const Value weights = builder_.temporary(scores.layout, spec_.dtype);
    if (spec_.has_dropout()) {
      const Value all = builder_.pointwise(CUDNN_POINTWISE_DIV, {terms, sums});
      const Value kept = multiply(all, draw_kept());
      multiply(kept, builder_.constant(1 / kept_share_), weights);
    } else {
      builder_.pointwise(CUDNN_POINTWISE_DIV, {terms, sums}, weights);
    }
    builder_.matmul(weights, half_operand(kValue, fused_layout(spec_.value)),
                    result_);
  }

  // With P for the softmax, M for dropout's mask, c for the share that it keeps
  // and G for the gradient of O, the scores' gradient is
  //
  //   D = (G V^T * M - c sum(G * O)) * P / c * scale
  //
  // and dV = (P * M / c)^T G, dK = D^T Q, dQ = D K.
  void backward() {
    const Value gradient = output(kResultGrad, spec_.result_shape());
    const Result kept = spec_.has_dropout() ? Result(draw_kept()) : Result();
    const Result boost =
        kept ? Result(builder_.constant(1 / kept_share_)) : Result();
    const auto times = [&](const Value& x, const Result& factor) {
      return factor ? multiply(x, *factor) : x;
    };

    const Value row_sums = sum_along_result(gradient);
    const Value weights =
        exp(hide_later_keys(subtract(biased_scores(), log_sum_exp_)));
    sum_over_queries(times(times(weights, kept), boost), gradient,
                     output(kValueGrad, spec_.value.shape));

    const Value slopes = builder_.matmul(
        gradient,
        half_operand(kValue, transposed_matrices(fused_layout(spec_.value))));
    const Value centered = subtract(times(slopes, kept), row_sums);
    const Value score_grad =
        multiply(times(multiply(centered, weights), boost), scale_);
    sum_over_queries(score_grad, query_, output(kKeyGrad, spec_.key.shape));

    // Blocks of keys add their shares of dQ to this, in any order.
    const Value sums = builder_.operand(kQueryGradSums, DType::kFloat32,
                                        row_major(spec_.query.shape));
    builder_.matmul(score_grad,
                    builder_.transpose(key_transposed_, DType::kFloat32), sums);
    builder_.pointwise(CUDNN_POINTWISE_IDENTITY, {sums},
                       output(kQueryGrad, spec_.query.shape));
  }

  Value biased_scores() {
    Value scores = multiply(builder_.matmul(query_, key_transposed_), scale_);
    if (!spec_.mask) {
      return scores;
    }
    // A row that all queries share is given as many, with a stride of 0. Given
    // as one, it makes the gradients wrong on Hopper (cuDNN 9.19).
    const Layout stored = row_major(bias_shape(spec_.mask->layout));
    Shape shape = stored.shape;
    shape[2] = spec_.queries;
    const Layout bias = broadcast(stored, shape);
    return builder_.pointwise(CUDNN_POINTWISE_ADD,
                              {scores, half_operand(kBias, bias)});
  }

  Value hide_later_keys(const Value& scores) {
    if (!spec_.is_causal()) {
      return scores;
    }
    const Value sees = builder_.pointwise(
        CUDNN_POINTWISE_CMP_GE,
        {builder_.indices(scores, 2), builder_.indices(scores, 3)},
        builder_.temporary(scores.layout, DType::kBool));
    return builder_.pointwise(CUDNN_POINTWISE_BINARY_SELECT,
                              {scores, builder_.constant(hidden_score_), sees});
  }

  Value draw_kept() {
    const Layout word = row_major({1, 1, 1, 1});
    return builder_.bernoulli(
        {spec_.batch, spec_.heads, spec_.queries, spec_.keys}, kept_share_,
        builder_.operand(kSeed, DType::kInt64, word),
        builder_.operand(kOffset, DType::kInt64, word));
  }

  // c sum(G * O). The strides of the temporary are the frontend's, though no
  // memory could have them.
  Value sum_along_result(const Value& gradient) {
    Layout layout = row_major(spec_.result_shape());
    layout.strides[2] *= spec_.heads;
    const Value sums =
        reduce_rows(CUDNN_REDUCE_TENSOR_ADD,
                    multiply(gradient, result_, builder_.temporary(layout)));
    return multiply(sums, builder_.constant(kept_share_),
                    builder_.operand(kRowSums, DType::kFloat32, per_query_));
  }

  // result = weights^T rows, summed over the heads that share a key.
  void sum_over_queries(const Value& weights, const Value& rows,
                        const Value& result) {
    const Value by_key = builder_.transpose(weights, spec_.dtype);
    if (spec_.key_heads == spec_.heads) {
      builder_.matmul(by_key, rows, result);
      return;
    }
    Shape shape = result.shape();
    shape[1] = spec_.heads;
    const Value by_head = builder_.matmul(
        by_key, rows, builder_.temporary(row_major(shape), spec_.dtype));
    builder_.reduce(CUDNN_REDUCE_TENSOR_ADD, by_head, result);
  }

  Value half_operand(size_t position, const Layout& layout) {
    return builder_.operand(position, spec_.dtype, layout);
  }
  // The result, a gradient, or an input that lies as they do.
  Value output(size_t position, const Shape& shape) {
    return half_operand(position, with_heads_inside(shape));
  }
  Value reduce_rows(cudnnReduceTensorOp_t op, const Value& x) {
    return builder_.reduce(op, x, builder_.temporary(per_query_));
  }
  Value multiply(const Value& a, const Value& b, const Result& result = {}) {
    return builder_.pointwise(CUDNN_POINTWISE_MUL, {a, b}, result);
  }
  Value subtract(const Value& a, const Value& b) {
    return builder_.pointwise(CUDNN_POINTWISE_SUB, {a, b});
  }
  Value exp(const Value& x) {
    return builder_.pointwise(CUDNN_POINTWISE_EXP, {x});
  }

  const AttentionSpec& spec_;
  CudnnGraphBuilder builder_;
  const float hidden_score_, kept_share_;
  const Layout per_query_;
  const Value query_, key_transposed_, result_, log_sum_exp_, scale_;
};

// The bias is a copy of the mask, with each row shifted so that its largest
// entry is near 0 (cuda/device/attention_bias.h). Neither a mask that repeats
// along the keys nor one whose row stands for causal queries, which each see
// another part of it, has such a copy of its own size.
bool is_fusable_mask(const AttentionSpec& spec, const OperandType& mask) {
  const bool has_rows = bias_shape(mask.layout)[2] > 1;
  return has_rows ? mask.layout.strides[3] != 0
                  : !spec.is_causal() || mask.dtype == DType::kBool;
}

// On Hopper, the padding of a last tile of 64 keys counts as keys whose score
// is 0. A log-sum-exp below -88.7 then makes dQ NaN, unless causality hides
// them (pytorch/pytorch#196678, NVIDIA/cudnn-frontend#628). Up to 9.15.0 any
// partial tile needs a padding mask (NVIDIA/cudnn-frontend#160).
bool mishandles_last_keys(const AttentionSpec& spec, int architecture,
                          size_t version) {
  const int64_t rest = spec.keys % 128;
  const bool hidden =
      spec.is_causal() && !spec.mask && spec.queries <= spec.keys;
  return version <= 91500 ? rest != 0
                          : architecture / 10 == 9 && rest == 64 && !hidden;
}

}  // namespace

Layout fused_layout(const Layout& given) {
  Layout packed = with_heads_inside(given.shape);
  Layout layout = packed;
  for (size_t d = 0; d < 3; ++d) {
    if (given.shape[d] > 1) {
      layout.strides[d] = given.strides[d];
    }
  }
  const bool is_aligned = std::ranges::all_of(
      std::span(layout.strides).first(3),
      [](int64_t step) { return step > 0 && step % kAlignedElements == 0; });
  return is_aligned && given.strides[3] == 1 && extent(layout) <= INT_MAX
             ? layout
             : packed;
}

Shape bias_shape(const Layout& mask) {
  Shape shape = mask.shape;
  for (size_t d = 0; d < 3; ++d) {
    shape[d] = mask.strides[d] == 0 ? 1 : shape[d];
  }
  return shape;
}

bool is_fusable(const AttentionSpec& spec, int architecture, size_t version) {
  // Before 9.6 the caller must clear dQ's sums. NVIDIA disowns 9.10.0
  // and 9.10.1.
  const bool is_sound =
      version >= 90600 && version != 91000 && version != 91001;
  const int64_t widest = std::max(spec.features, spec.value_features);
  const bool takes_wide_heads =
      architecture / 10 == 9 || (!spec.is_gradient && version >= 91000);
  const int64_t most_elements = std::max(
      spec.batch * spec.heads * std::max(spec.queries, spec.keys) * widest,
      spec.mask ? numel(bias_shape(spec.mask->layout)) : 0);
  return is_sound && architecture >= 80 && is_half(spec.dtype) &&
         spec.features % kAlignedElements == 0 &&
         spec.value_features % kAlignedElements == 0 &&
         widest <= (takes_wide_heads ? 256 : 128) && most_elements <= INT_MAX &&
         std::max(spec.batch, spec.heads) <= kMaxGridSize &&
         // A single query has given NaN gradients and crashed the planner
         // (NVIDIA/cudnn-frontend#1072 and #1071).
         spec.queries > 1 && spec.keys > 1 &&
         // A kernel may find the largest score before it scales them.
         static_cast<float>(spec.attributes.scale) > 0 &&
         static_cast<float>(spec.attributes.dropout) < 1 &&
         (!spec.mask || is_fusable_mask(spec, *spec.mask)) &&
         !(spec.is_gradient &&
           mishandles_last_keys(spec, architecture, version));
}

Key attention_plan_key(const AttentionSpec& spec) {
  Key key;
  encode_header(spec.is_gradient ? Op::kAttentionGrad : Op::kAttention,
                spec.dtype, Attributes::of(spec.attributes), 0, 0, key);
  for (const Layout* layout : {&spec.query, &spec.key, &spec.value}) {
    encode_type(spec.dtype, fused_layout(*layout), key);
  }
  if (spec.mask) {
    encode_type(spec.dtype, row_major(bias_shape(spec.mask->layout)), key);
  }
  return key;
}

std::optional<CudnnPlan> plan_attention(const Cudnn& cudnn,
                                        const CudnnTarget& target,
                                        const AttentionSpec& spec) {
  std::optional<CudnnPlan> first;
  CudnnPlan::search(
      cudnn, target, AttentionGraph(cudnn, spec).graph(),
      [](cudnnBackendNumericalNote_t /*note*/) { return true; },
      [&](const CudnnPlan& plan) {
        first = plan;
        return false;
      });
  return first;
}

}  // namespace tandem::internal::cuda
