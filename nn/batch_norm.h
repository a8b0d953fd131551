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
  void warn_if_reassigned() const override {
    check_members(*this, kind_.name,
                  {{"weight", &weight},
                   {"bias", &bias},
                   {"running_mean", &running_mean},
                   {"running_var", &running_var},
                   {"num_batches_tracked", &num_batches_tracked}});
  }

  Kind kind_;
  int64_t channels_;
  nn::BatchNormOptions options_;
};

}  // namespace internal

namespace nn {

class BatchNorm1d : public internal::BatchNorm {
 public:
  explicit BatchNorm1d(int64_t channels, const BatchNormOptions& options = {})
      : BatchNorm({"BatchNorm1d", "[N, C] or [N, C, L]", 2, 3}, channels,
                  options) {}
};

class BatchNorm2d : public internal::BatchNorm {
 public:
  explicit BatchNorm2d(int64_t channels, const BatchNormOptions& options = {})
      : BatchNorm({"BatchNorm2d", "[N, C, H, W]", 4, 4}, channels, options) {}
};

}  // namespace nn
}  // namespace tandem
