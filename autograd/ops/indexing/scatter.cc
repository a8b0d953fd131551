// Ops that write or add elements at places that a tensor of indices gives.
#include "autograd/ops/common.h"
#include "autograd/ops/in_place.h"
#include "autograd/ops/indexing/gather.h"
#include "tensor/ops/ops.h"

namespace tandem {

using internal::around;
using internal::at_least_1d;
using internal::checked_places;
using internal::corner;

Tensor Tensor::scatter_add(int64_t dim, const Tensor& index,
                           const Tensor& source) const {
  constexpr const char* kName = "scatter_add";
  const Tensor x = at_least_1d(kName, *this);
  if (const DType other = array_of(source, kName).dtype();
      is_autocast_enabled() && other != dtype() &&
      widened(other) == widened(dtype())) {
    return to(DType::kFloat32)
        .scatter_add(dim, index, source.to(DType::kFloat32));
  }
  const size_t d = wrap_dim(kName, dim, shape());
  const Shape picks = at_least_1d(kName, index).shape();
  const Shape reached = corner(kName, x, picks, d).shape();
  const Tensor values = corner(kName, at_least_1d(kName, source), picks, -1);
  if (values.dtype() != dtype()) {
    fail(kName, ": source must be ", dtype(), ", not ", values.dtype());
  }
  const Shape folded = around(picks, d);
  const Tensor sums = internal::gather_or_scatter(
      kName, Op::kScatterAdd, values.reshape(folded),
      checked_places("scatter_add: index", index, x.size(d), device())
          .reshape(folded),
      around(reached, d));
  const Tensor result = x.clone();
  corner(kName, result, picks, d).add_(sums.reshape(reached));
  return this->dim() == 0 ? result.squeeze(0) : result;
}

Tensor Tensor::scatter_add_(int64_t dim, const Tensor& index,
                            const Tensor& source) const {
  return copy_(scatter_add(dim, index, source));
}

Tensor Tensor::scatter_(int64_t dim, const Tensor& index,
                        const TensorOrScalar& source) const {
  constexpr const char* kName = "scatter";
  const Tensor x = at_least_1d(kName, *this);
  const int64_t d = wrap_dim(kName, dim, shape());
  const Shape picks = at_least_1d(kName, index).shape();
  corner(kName, x.detach(), picks, d);
  const Tensor values =
      source.is_tensor()
          ? corner(kName, at_least_1d(kName, source.tensor()), picks, -1)
          : x.new_full(picks,
                       internal::held_by(kName, dtype(), source.scalar()));
  if (values.dtype() != dtype()) {
    fail(kName, ": source must be ", dtype(), ", not ", values.dtype());
  }
  check_writable(kName, array_of(x), Op::kCopy, {});
  // Where each value goes in memory.
  const Shape strides = array_of(x).strides();
  Tensor places = checked_places("scatter: index", index, x.size(d), device())
                      .reshape(picks) *
                  strides[d];
  for (int64_t other = 0; other < x.dim(); ++other) {
    if (other != d) {
      Shape along = Shape::filled(picks.size(), 1);
      along[other] = picks[other];
      places =
          places + arange(picks[other], {.device = device()}).reshape(along) *
                       strides[other];
    }
  }
  internal::put_rows("scatter_", x, places.flatten(), values.reshape({-1, 1}));
  return *this;
}

Tensor Tensor::scatter(int64_t dim, const Tensor& index,
                       const TensorOrScalar& source) const {
  return clone().scatter_(dim, index, source);
}

Tensor Tensor::index_add_(int64_t dim, const Tensor& index,
                          const Tensor& source, AddOptions options) const {
  constexpr const char* kName = "index_add";
  const Shape whole = at_least_1d(kName, *this).shape();
  const size_t d = wrap_dim(kName, dim, shape());
  Shape picks = whole;
  picks[d] = array_of(index, kName).numel();
  if (index.dim() > 1 || at_least_1d(kName, source).shape() != picks ||
      source.dtype() != dtype()) {
    fail(kName, ": needs a vector of indices and a ", dtype(), " source ",
         picks, " for shape ", shape(), ", but got ", index.shape(), " and ",
         source.dtype(), " ", source.shape());
  }
  const Shape folded = around(picks, d);
  const Tensor places =
      checked_places("index_add: index", index, whole[d], device())
          .reshape({picks[d], 1});
  const Tensor sums = internal::gather_or_scatter(
      kName, Op::kScatterAdd, source.reshape(folded), places.expand(folded),
      around(whole, d));
  return add_(sums.reshape(shape()), options);
}

Tensor Tensor::index_add(int64_t dim, const Tensor& index, const Tensor& source,
                         AddOptions options) const {
  return clone().index_add_(dim, index, source, options);
}

}  // namespace tandem
