// The losses over classes, which pick each label's score with a routine, and
// the reduction that all losses share.
#pragma once

#include <cstdint>

#include "autograd/tensor.h"

namespace tandem::nn {

// kBatchMean divides the sum by the size of the first dimension.
enum class Reduction { kNone, kMean, kSum, kBatchMean };

Tensor apply_loss_reduction(const Tensor& losses, Reduction reduction);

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
// without C, or probabilities in that very shape. The mean is NaN if every
// label is ignored.
Tensor cross_entropy(const Tensor& logits, const Tensor& labels,
                     const CrossEntropyOptions& options = {});

}  // namespace tandem::nn
