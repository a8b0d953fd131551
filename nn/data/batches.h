// Shuffled batches of a data set that is in memory:
//
//   data::Batches batches({images, labels}, {.batch_size = 64});
//   for (int64_t step = 0; step < epochs * batches.per_epoch(); ++step) {
//     const std::vector<Tensor> batch = batches.at(step);
//   }
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "autograd/tensor.h"

namespace tandem::data {

struct BatchOptions {
  int64_t batch_size = 1;
  bool shuffle = true;
  bool drop_last = false;  // Leaves out each epoch's short last batch.
  // By default, one is drawn from the stream that manual_seed() sets.
  std::optional<uint64_t> seed;
};

class Batches {
 public:
  // Examples lie along the first dimension of every tensor.
  explicit Batches(std::vector<Tensor> tensors,
                   const BatchOptions& options = {});

  int64_t per_epoch() const { return per_epoch_; }

  // A copy of the same examples from each tensor. Steps count on from one epoch
  // to the next, each epoch has an order of its own, and a batch depends on the
  // seed and the step alone.
  std::vector<Tensor> at(int64_t step);

 private:
  std::vector<Tensor> tensors_;
  BatchOptions options_;
  uint64_t seed_;
  int64_t per_epoch_;
  int64_t epoch_ = -1;
  Tensor order_;  // Of that epoch.
};

}  // namespace tandem::data
