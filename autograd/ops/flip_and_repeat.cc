// Two rearrangements that no strides can express, so that both copy.
#include <utility>

#include "autograd/factories.h"
#include "autograd/ops.h"
#include "autograd/ops/gather.h"
#include "autograd/tape/tensor_impl.h"
#include "tensor/fail.h"

namespace tandem {

using internal::array_of;
using internal::fail;

Tensor Tensor::flip(const Dims& dims) const {
  const Shape& shape = array_of(*this, "flip").shape();
  Tensor x = *this;
  unsigned seen = 0;
  for (const int64_t dim : dims) {
    const size_t d = internal::wrap_dim("flip", dim, shape);
    if ((std::exchange(seen, seen | 1U << d) >> d & 1) != 0) {
      fail("flip: dimensions ", dims, " name one of shape ", shape, " twice");
    }
    if (!shape.empty()) {
      const Tensor order =
          shape[d] - 1 - arange(shape[d], {.device = device()});
      x = internal::select_in_range(x, d, order);
    }
  }
  return x.is_same(*this) ? clone() : x;
}

Tensor Tensor::repeat(const Shape& counts) const {
  const Shape& shape = array_of(*this, "repeat").shape();
  if (counts.size() < shape.size()) {
    fail("repeat: ", counts, " has fewer counts than shape ", shape,
         " has dimensions");
  }
  internal::check_shape("repeat", counts);
  Tensor x = *this;
  while (x.dim() < std::ssize(counts)) {
    x = x.unsqueeze(0);
  }
  for (int64_t d = 0; d < x.dim(); ++d) {
    Shape copies = x.shape();
    copies.insert(copies.begin() + d, counts[d]);
    x = x.unsqueeze(d).expand(copies).flatten(d, d + 1);
  }
  return x.clone();
}

}  // namespace tandem
