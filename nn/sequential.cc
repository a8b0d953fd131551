#include "nn/sequential.h"

#include "tensor/fail.h"

namespace tandem::nn {

Tensor Sequential::forward(const Tensor& input) const {
  Tensor x = input;
  for (const Stage& stage : stages_) {
    x = stage.forward(x);
  }
  return x;
}

const Sequential::Stage& Sequential::stage(size_t index) const {
  if (index >= size()) {
    internal::fail("Sequential: index ", index, " is out of range for ", size(),
                   " layers");
  }
  return stages_[index];
}

}  // namespace tandem::nn
