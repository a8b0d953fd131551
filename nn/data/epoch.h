// Lets a range-for run over an epoch of Batches or of a DataLoader.
#pragma once

#include <cstdint>
#include <vector>

#include "autograd/tensor.h"

namespace tandem::internal {

struct EpochEnd {};

// Each range-for has an epoch of its own, as in PyTorch, but the first after a
// state was loaded takes the rest of that state's epoch. The iterator never
// reads ahead, so a checkpoint that the loop's body saves resumes with the next
// batch.
template <class Source>
class EpochIterator {
 public:
  explicit EpochIterator(Source& source)
      : source_(&source), loop_(++source.sampler_.loops) {
    const int64_t length = source.per_epoch(), done = source.steps() % length;
    if (done > 0 && !source.sampler_.is_resuming) {
      source.go_to(source.steps() - done + length);
    }
    left_ = length - source.steps() % length;
    take();
  }

  Tensors& operator*() { return batch_; }
  EpochIterator& operator++() {
    batch_.clear();
    if (--left_ > 0) {
      if (loop_ != source_->sampler_.loops) {  // An inner loop has run.
        loop_ = source_->sampler_.loops;
        source_->go_to(next_step_);
      }
      take();
    }
    return *this;
  }
  bool operator==(EpochEnd) const { return left_ <= 0; }

 private:
  void take() {
    batch_ = source_->next();
    next_step_ = source_->steps();
  }

  Source* source_;
  int64_t loop_;
  int64_t left_ = 0;  // Batches left, including the current one.
  int64_t next_step_ = 0;
  Tensors batch_;
};

}  // namespace tandem::internal
