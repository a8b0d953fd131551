// Batches of a data set that is in memory:
//
//   data::Batches batches({x, y}, {.batch_size = 64, .shuffle = true});
//   while (batches.steps() < epochs * batches.per_epoch()) {
//     const std::vector<Tensor> batch = batches.next();
//   }
#pragma once

#include <cstdint>
#include <vector>

#include "autograd/tensor.h"
#include "nn/data/sampler.h"

namespace tandem::data {

class Batches {
 public:
  // Examples lie along the first dimension of every tensor.
  explicit Batches(std::vector<Tensor> tensors,
                   const BatchOptions& options = {});

  int64_t per_epoch() const { return sampler_.per_epoch(); }

  // A copy of the same examples from each tensor. Steps count on from one epoch
  // to the next, and a batch depends on the seed and the step alone.
  std::vector<Tensor> at(int64_t step);

  std::vector<Tensor> next() { return at(sampler_.position++); }
  int64_t steps() const { return sampler_.position; }  // Batches so far.

  // The place in the data, for a Checkpoint.
  StateDict state_dict() const { return sampler_.state_dict(); }
  void load_state_dict(const StateDict& state) {
    sampler_.load_state_dict(state);
  }

 private:
  std::vector<Tensor> tensors_;
  internal::Sampler sampler_;
};

}  // namespace tandem::data
