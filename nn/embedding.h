// Embedding tables and one-hot vectors, which turn integers into vectors.
#pragma once

#include <cstdint>
#include <optional>

#include "nn/module.h"

namespace tandem::nn {

struct EmbeddingOptions {
  // A row that starts as zeros and gets no gradient.
  std::optional<int64_t> padding_idx;
  std::optional<Device> device;
  std::optional<DType> dtype;
};

// The rows of `weight` [count, size] that `indices` name: [..., size].
Tensor embedding(const Tensor& indices, const Tensor& weight,
                 const EmbeddingOptions& options = {});

// int64 [..., classes], with a 1 at each index. For `classes`, -1 means one
// more than the largest index, and reading that is a graph break.
Tensor one_hot(const Tensor& indices, int64_t classes = -1);

class Embedding : public Layer {
 public:
  Embedding(int64_t count, int64_t size, const EmbeddingOptions& options = {});
  Tensor forward(const Tensor& indices) const override {
    return forward_with(indices, weight);
  }

  Tensor weight;

 protected:
  // forward() with a substitute weight, for SpectralNorm and WeightNorm.
  Tensor forward_with(const Tensor& indices, const Tensor& table) const {
    return embedding(indices, table, options_);
  }

 private:
  EmbeddingOptions options_;
};

}  // namespace tandem::nn
