// Lets a range-for run over an epoch of Batches or of a DataLoader.
#pragma once

#include <cstdint>
#include <vector>

#include "autograd/tensor.h"

namespace tandem::internal {

struct EpochEnd {};

// It takes a batch only on arriving at it. So a checkpoint that the loop's body
// saves resumes with the next batch, and leaving the loop skips none.
template <class Source>
class EpochIterator {
 public:
  explicit EpochIterator(Source& source)
      : source_(&source),
        left_(source.per_epoch() - source.steps() % source.per_epoch()),
        batch_(source.next()) {}

  Tensors& operator*() { return batch_; }
  EpochIterator& operator++() {
    batch_.clear();
    if (--left_ > 0) {
      batch_ = source_->next();
    }
    return *this;
  }
  bool operator==(EpochEnd) const { return left_ <= 0; }

 private:
  Source* source_;
  int64_t left_;  // With the current batch.
  Tensors batch_;
};

}  // namespace tandem::internal
