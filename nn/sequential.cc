#include "nn/sequential.h"

namespace tandem::nn {

Tensor Sequential::forward(const Tensor& input) const {
  Tensor x = input;
  for (const Stage& stage : stages_) {
    x = stage.forward(x);
  }
  return x;
}

const Sequential::Stage& Sequential::stage(size_t index) const {
  internal::check_position("Sequential", index, size());
  return stages_[index];
}

}  // namespace tandem::nn
