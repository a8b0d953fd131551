// Loss functions.
#pragma once

#include <cstdint>

#include "autograd/tensor.h"

namespace tandem::nn {

enum class Reduction { kNone, kMean, kSum };

struct LossOptions {
  Reduction reduction = Reduction::kMean;
};

// In this and the next two, shapes that differ broadcast, with a warning.
Tensor mse_loss(const Tensor& input, const Tensor& target,
                const LossOptions& options = {});

Tensor l1_loss(const Tensor& input, const Tensor& target,
               const LossOptions& options = {});

struct HuberOptions {
  Reduction reduction = Reduction::kMean;
  double delta = 1;
};

// Half the squared error up to `delta`, and a straight line beyond. With the
// default delta it is also PyTorch's smooth_l1_loss.
Tensor huber_loss(const Tensor& input, const Tensor& target,
                  const HuberOptions& options = {});

struct NLLOptions {
  Tensor weight;  // One for each class.
  int64_t ignore_index = -100;
  Reduction reduction = Reduction::kMean;
};

// As cross_entropy, for scores that are log-probabilities already.
Tensor nll_loss(const Tensor& scores, const Tensor& labels,
                const NLLOptions& options = {});

struct CrossEntropyOptions {
  Tensor weight;  // One for each class.
  int64_t ignore_index = -100;
  Reduction reduction = Reduction::kMean;
  double label_smoothing = 0;
};

// `logits` is [C] or [N, C, ...], and `labels` holds integers in that shape
// without C. The mean is NaN if every label is ignored.
Tensor cross_entropy(const Tensor& logits, const Tensor& labels,
                     const CrossEntropyOptions& options = {});

struct BCEOptions {
  Tensor weight;
  Reduction reduction = Reduction::kMean;
};

// `input` and `target` have the same shape, and values in [0, 1]. Logarithms
// stop at -100.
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

}  // namespace tandem::nn
