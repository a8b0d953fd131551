// Batches of a data set that is in memory:
//
//   data::Batches batches({x, y}, {.batch_size = 64, .shuffle = true});
//   for (int epoch = 0; epoch < epochs; ++epoch) {
//     for (const Tensors& batch : batches) step(batch[0], batch[1]);
//   }
#pragma once

#include <cstdint>
#include <vector>

#include "autograd/tensor.h"
#include "nn/data/epoch.h"
#include "nn/data/sampler.h"

namespace tandem::data {

class Batches {
 public:
  // Examples lie along the first dimension of every tensor.
  explicit Batches(std::vector<Tensor> tensors,
                   const BatchOptions& options = {});

  int64_t per_epoch() const { return sampler_.per_epoch(); }

  // Copies batch number `step` out of each tensor. Steps keep counting across
  // epochs, and a batch depends only on the seed and the step.
  std::vector<Tensor> at(int64_t step);

  std::vector<Tensor> next() {
    sampler_.is_resuming = false;
    return at(sampler_.position++);
  }
  int64_t steps() const { return sampler_.position; }  // Taken or skipped.

  // Each range-for runs a new epoch. The first one after load_state_dict()
  // finishes the saved epoch instead.
  internal::EpochIterator<Batches> begin() {
    return internal::EpochIterator<Batches>(*this);
  }
  internal::EpochEnd end() const { return {}; }

  // The position in the data, for a Checkpoint.
  StateDict state_dict() const { return sampler_.state_dict(); }
  void load_state_dict(const StateDict& state) {
    sampler_.load_state_dict(state);
  }

 private:
  friend class internal::EpochIterator<Batches>;

  void go_to(int64_t step) { sampler_.position = step; }

  std::vector<Tensor> tensors_;
  internal::Sampler sampler_;
};

}  // namespace tandem::data
