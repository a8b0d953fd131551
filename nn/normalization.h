// Normalisation of each example by its own mean and biased variance.
#pragma once

#include <cstdint>
#include <optional>

#include "nn/batch_norm.h"
#include "nn/module.h"

namespace tandem::nn {

// Over the last dimensions, which have `shape`, as `weight` and `bias` do.
Tensor layer_norm(const Tensor& input, const Dims& shape,
                  const Tensor& weight = {}, const Tensor& bias = {},
                  double eps = 1e-5);

// Divides by the root mean square over the last dimensions. `eps` defaults to
// float32's machine epsilon, or to float64's for a float64 input.
Tensor rms_norm(const Tensor& input, const Dims& shape,
                const Tensor& weight = {}, std::optional<double> eps = {});

// Over each group of channels of [N, C, ...]. `weight` and `bias` are [C].
Tensor group_norm(const Tensor& input, int64_t groups,
                  const Tensor& weight = {}, const Tensor& bias = {},
                  double eps = 1e-5);

struct InstanceNormCallOptions {
  Tensor running_mean, running_var, weight, bias;  // Each is [C], or undefined.
  bool use_input_stats = true;  // And update the running ones, in place.
  double momentum = 0.1;
  double eps = 1e-5;
};

// Over each channel of [N, C, ...].
Tensor instance_norm(const Tensor& input,
                     const InstanceNormCallOptions& options = {});

struct NormalizeOptions {
  double p = 2;
  int64_t dim = 1;
  double eps = 1e-12;
};

// Scales to a p-norm of 1 along `dim`.
Tensor normalize(const Tensor& input, const NormalizeOptions& options = {});

struct CosineSimilarityOptions {
  double eps = 1e-8;  // Each norm is clamped to at least this.
};

Tensor cosine_similarity(const Tensor& a, const Tensor& b, int64_t dim = 1,
                         CosineSimilarityOptions options = {});

struct PairwiseDistanceOptions {
  double p = 2;
  double eps = 1e-6;  // Added to each difference.
  bool keepdim = false;
};

// The p-norm of a - b along the last dimension.
Tensor pairwise_distance(const Tensor& a, const Tensor& b,
                         const PairwiseDistanceOptions& options = {});

struct LocalResponseNormOptions {
  double alpha = 1e-4;
  double beta = 0.75;
  double k = 1;
};

// Divides [N, C, L, ...] by (k + alpha m) to the power beta, where m is the
// mean square of `size` neighbouring channels.
Tensor local_response_norm(const Tensor& input, int64_t size,
                           const LocalResponseNormOptions& options = {});

struct LayerNormOptions {
  double eps = 1e-5;
  bool elementwise_affine = true;
  bool bias = true;
  std::optional<Device> device;
  std::optional<DType> dtype;
};

class LayerNorm : public Layer {
 public:
  explicit LayerNorm(const Dims& shape, const LayerNormOptions& options = {});
  Tensor forward(const Tensor& input) const override {
    return layer_norm(input, shape_, weight, bias, eps_);
  }

  Tensor weight, bias;

 private:
  Dims shape_;
  double eps_;
};

struct RMSNormOptions {
  std::optional<double> eps;
  bool elementwise_affine = true;
  std::optional<Device> device;
  std::optional<DType> dtype;
};

class RMSNorm : public Layer {
 public:
  explicit RMSNorm(const Dims& shape, const RMSNormOptions& options = {});
  Tensor forward(const Tensor& input) const override {
    return rms_norm(input, shape_, weight, eps_);
  }

  Tensor weight;

 private:
  Dims shape_;
  std::optional<double> eps_;
};

struct GroupNormOptions {
  double eps = 1e-5;
  bool affine = true;
  std::optional<Device> device;
  std::optional<DType> dtype;
};

class GroupNorm : public Layer {
 public:
  GroupNorm(int64_t groups, int64_t channels,
            const GroupNormOptions& options = {});
  Tensor forward(const Tensor& input) const override {
    return group_norm(input, groups_, weight, bias, eps_);
  }

  Tensor weight, bias;

 private:
  int64_t groups_;
  double eps_;
};

struct InstanceNormOptions {
  double eps = 1e-5;
  double momentum = 0.1;
  bool affine = false;
  bool track_running_stats = false;  // And use them after eval().
  std::optional<Device> device;
  std::optional<DType> dtype;
};

// Over each channel of [N, C, H, W] or [C, H, W]. As in PyTorch,
// num_batches_tracked stays 0.
class InstanceNorm2d : public NormBase {
 public:
  explicit InstanceNorm2d(int64_t channels,
                          const InstanceNormOptions& options = {});
  Tensor forward(const Tensor& input) const override;
};

}  // namespace tandem::nn
