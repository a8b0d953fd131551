#include "autograd/subarray.h"

#include "autograd/history.h"
#include "autograd/primitives.h"
#include "tensor/elementwise.h"

namespace tandem::internal {

Tensor Subarray::take(const Tensor& tensor) const {
  return with_rule(
      "view", {track(tensor)},
      wrap(with_layout(array_of(tensor), whole).view(part, offset)),
      [*this](const Tensor& g, size_t) { return embed(g); });
}

Tensor Subarray::clear(const Tensor& tensor) const {
  const Array result = copy(array_of(tensor), whole, tensor.dtype());
  initialize(result.view(part, offset), Scalar(0));
  return with_rule("view", {track(tensor)}, wrap(result),
                   [*this](const Tensor& g, size_t) { return clear(g); });
}

Tensor Subarray::embed(const Tensor& values) const {
  // Where the view is expanded, several values land on one element.
  Subarray distinct = *this;
  for (size_t d = 0; d < part.shape.size(); ++d) {
    if (part.strides[d] == 0) {
      distinct.part.shape[d] = std::min<int64_t>(part.shape[d], 1);
    }
  }
  const Tensor summed = sum_to(values, distinct.part.shape);
  const Array result = full(whole, 0, values.dtype(), values.device());
  initialize(result.view(distinct.part, offset), array_of(summed));
  return with_rule(
      "view", {track(summed)}, wrap(result),
      [distinct](const Tensor& g, size_t) { return distinct.take(g); });
}

}  // namespace tandem::internal
