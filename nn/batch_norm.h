// Batch normalisation. In training it uses the batch's mean and biased
// variance, and moves the running statistics towards the mean and the unbiased
// variance, also when frozen or under no-grad.
#pragma once

#include <cstdint>
#include <optional>

#include "nn/module.h"

namespace tandem::nn {

struct BatchNormOptions {
  double eps = 1e-5;
  double momentum = 0.1;
  bool affine = true;
  bool track_running_stats = true;
  std::optional<Device> device;
  std::optional<DType> dtype;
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

// The state that batch norm and instance norm share.
class NormBase : public Layer {
 public:
  // Undefined if the options leave them out.
  Tensor weight, bias, running_mean, running_var, num_batches_tracked;

 protected:
  NormBase(const char* name, int64_t channels, const BatchNormOptions& options);

  const char* name_;
  int64_t channels_;
  BatchNormOptions options_;
};

class BatchNorm : public NormBase {
 public:
  Tensor forward(const Tensor& input) const override;

 protected:
  // `dims` counts the spatial dimensions. If it is 1, [N, C] is accepted too.
  BatchNorm(const char* name, int64_t dims, int64_t channels,
            const BatchNormOptions& options)
      : NormBase(name, channels, options), dims_(dims) {}

 private:
  int64_t dims_;
};

class BatchNorm1d : public BatchNorm {
 public:
  explicit BatchNorm1d(int64_t channels, const BatchNormOptions& options = {});
};

class BatchNorm2d : public BatchNorm {
 public:
  explicit BatchNorm2d(int64_t channels, const BatchNormOptions& options = {});
};

class BatchNorm3d : public BatchNorm {
 public:
  explicit BatchNorm3d(int64_t channels, const BatchNormOptions& options = {});
};

}  // namespace tandem::nn
