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

}  // namespace tandem::nn
