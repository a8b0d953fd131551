// Loss functions. They compute in float32 for float16 and bfloat16 inputs.
#pragma once

#include "autograd/cross_entropy.h"  // IWYU pragma: export
#include "autograd/tensor.h"

namespace tandem::nn {

struct LossOptions {
  Reduction reduction = Reduction::kMean;
};

// In this and the next three, shapes that differ broadcast, with a warning.
Tensor mse_loss(const Tensor& input, const Tensor& target,
                const LossOptions& options = {});

Tensor l1_loss(const Tensor& input, const Tensor& target,
               const LossOptions& options = {});

struct HuberOptions {
  Reduction reduction = Reduction::kMean;
  double delta = 1;
};

// Half the squared error up to `delta`, and a straight line beyond.
Tensor huber_loss(const Tensor& input, const Tensor& target,
                  const HuberOptions& options = {});

struct SmoothL1Options {
  Reduction reduction = Reduction::kMean;
  double beta = 1;
};

// huber_loss with delta = `beta`, divided by `beta`. l1_loss if `beta` is 0.
Tensor smooth_l1_loss(const Tensor& input, const Tensor& target,
                      const SmoothL1Options& options = {});

struct KLDivOptions {
  Reduction reduction = Reduction::kMean;  // kBatchMean gives the divergence.
  bool log_target = false;
};

// `input` holds log-probabilities, and `target` probabilities.
Tensor kl_div(const Tensor& input, const Tensor& target,
              const KLDivOptions& options = {});

struct BCEOptions {
  Tensor weight;
  Reduction reduction = Reduction::kMean;
};

// `input` and `target` have the same shape, and values in [0, 1]. As in
// PyTorch, logarithms are clamped to at least -100.
Tensor binary_cross_entropy(const Tensor& input, const Tensor& target,
                            const BCEOptions& options = {});

struct BCEWithLogitsOptions {
  Tensor weight;
  Reduction reduction = Reduction::kMean;
  Tensor pos_weight;
};

// `logits` and `target` have the same shape.
Tensor binary_cross_entropy_with_logits(
    const Tensor& logits, const Tensor& target,
    const BCEWithLogitsOptions& options = {});

// log(1 + exp(-target input)), for targets of 1 or -1.
Tensor soft_margin_loss(const Tensor& input, const Tensor& target,
                        const LossOptions& options = {});

struct MarginOptions {
  double margin = 0;
  Reduction reduction = Reduction::kMean;
};

// `a` should be above `b` by the margin where `target` is 1, and below it where
// `target` is -1.
Tensor margin_ranking_loss(const Tensor& a, const Tensor& b,
                           const Tensor& target,
                           const MarginOptions& options = {});

// The cosine of the rows of `a` and `b` should be 1 where `target` is 1, and at
// most the margin where it is -1.
Tensor cosine_embedding_loss(const Tensor& a, const Tensor& b,
                             const Tensor& target,
                             const MarginOptions& options = {});

struct HingeEmbeddingOptions {
  double margin = 1;
  Reduction reduction = Reduction::kMean;
};

// `input` holds distances, which should be 0 where `target` is 1, and at least
// the margin where it is -1.
Tensor hinge_embedding_loss(const Tensor& input, const Tensor& target,
                            const HingeEmbeddingOptions& options = {});

struct TripletMarginOptions {
  double margin = 1;
  double p = 2;
  double eps = 1e-6;
  bool swap = false;  // `positive` stands in for `anchor` if nearer `negative`.
  Reduction reduction = Reduction::kMean;
};

// `anchor` should be nearer to `positive` than to `negative` by the margin.
Tensor triplet_margin_loss(const Tensor& anchor, const Tensor& positive,
                           const Tensor& negative,
                           const TripletMarginOptions& options = {});

struct GaussianNLLOptions {
  bool full = false;  // With the constant term.
  double eps = 1e-6;  // The least variance. The gradient ignores this clamp.
  Reduction reduction = Reduction::kMean;
};

// `variance` has the shape of `input`, but one size may be 1, or the last
// dimension left out.
Tensor gaussian_nll_loss(const Tensor& input, const Tensor& target,
                         const Tensor& variance,
                         const GaussianNLLOptions& options = {});

}  // namespace tandem::nn
