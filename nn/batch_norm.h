// Batch normalisation. In training it uses the batch's mean and biased
// variance, and moves the running statistics towards the mean and the unbiased
// variance, also when frozen or under no-grad.
#pragma once

#include <cstdint>

#include "nn/module.h"

namespace tandem {
namespace nn {

struct BatchNormOptions {
  double eps = 1e-5;
  double momentum = 0.1;
  bool affine = true;
  bool track_running_stats = true;
};

struct BatchNormCallOptions {
  Tensor weight, bias;
  bool training = false;
  double momentum = 0.1;
  double eps = 1e-5;
};

// `input` is [N, C, ...], and the other tensors [C]. In training the running
// statistics are updated in place, and may be undefined.
Tensor batch_norm(const Tensor& input, const Tensor& running_mean,
                  const Tensor& running_var,
                  const BatchNormCallOptions& options = {});

}  // namespace nn

namespace internal {

class BatchNorm : public nn::Layer {
 public:
  Tensor forward(const Tensor& input) const override;

  // Undefined if the options leave them out.
  Tensor weight, bias, running_mean, running_var, num_batches_tracked;

 protected:
  struct Kind {
    const char* name;
    const char* expected_shape;
    int64_t min_rank, max_rank;
  };

  BatchNorm(Kind kind, int64_t channels, const nn::BatchNormOptions& options);

 private:
  Kind kind_;
  int64_t channels_;
  nn::BatchNormOptions options_;
};

}  // namespace internal

namespace nn {

class BatchNorm1d : public internal::BatchNorm {
 public:
  explicit BatchNorm1d(int64_t channels, const BatchNormOptions& options = {});
};

class BatchNorm2d : public internal::BatchNorm {
 public:
  explicit BatchNorm2d(int64_t channels, const BatchNormOptions& options = {});
};

class BatchNorm3d : public internal::BatchNorm {
 public:
  explicit BatchNorm3d(int64_t channels, const BatchNormOptions& options = {});
};

}  // namespace nn
}  // namespace tandem
