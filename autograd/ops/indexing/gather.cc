// Ops that pick elements by a tensor of indices. Each sees its operands as
// [outer, the indexed dimension, inner].
#include "autograd/ops/indexing/gather.h"

#include "autograd/ops/common.h"

namespace tandem {

using internal::around;
using internal::at_least_1d;

Tensor internal::at_least_1d(const char* name, const Tensor& x) {
  return array_of(x, name).rank() == 0 ? x.unsqueeze(0) : x;
}

Tensor internal::checked_places(const char* subject, const Tensor& index,
                                int64_t size, Device device) {
  if (size == 0 && index.numel() > 0) {
    fail(subject, " ", index.shape(), " picks from an empty dimension");
  }
  const Tensor wide = checked_indices(subject, index, size);
  return index.device().is_cpu() ? wide.to(device) : wide;
}

Tensor internal::corner(const char* name, Tensor x, const Shape& index,
                        int64_t spared) {
  const Shape shape = x.shape();
  bool fits = shape.size() == index.size();
  for (int64_t d = 0; fits && d < std::ssize(shape); ++d) {
    fits = d == spared || index[d] <= shape[d];
    if (d != spared && index[d] < shape[d]) {
      x = x.narrow(d, 0, index[d]);
    }
  }
  if (!fits) {
    fail(name, ": index ", index, " must have the dimensions of ", shape,
         ", and be no larger",
         spared < 0 ? "" : internal::concat(" outside dimension ", spared));
  }
  return x;
}

Shape internal::around(const Shape& shape, size_t dim) {
  Shape folded{1, shape[dim], 1};
  for (size_t d = 0; d < shape.size(); ++d) {
    folded[d < dim ? 0 : 2] *= d == dim ? 1 : shape[d];
  }
  return folded;
}

Tensor gather_in_range(const Tensor& x, int64_t dim, const Tensor& index) {
  constexpr const char* kName = "gather";
  const size_t d = wrap_dim(kName, dim, x.shape());
  const Shape folded = around(at_least_1d(kName, index).shape(), d);
  return internal::gather_or_scatter(
             kName, Op::kGather,
             x.reshape(around(at_least_1d(kName, x).shape(), d)),
             index.reshape(folded), folded)
      .reshape(index.shape());
}

Tensor select_in_range(const Tensor& x, int64_t dim, const Tensor& index) {
  constexpr const char* kName = "index_select";
  Shape picks = x.shape();
  picks[dim] = index.numel();
  check_shape(kName, picks);
  const Shape folded = around(picks, dim);
  return internal::gather_or_scatter(
             kName, Op::kGather, x.reshape(around(x.shape(), dim)),
             index.reshape({picks[dim], 1}).expand(folded), folded)
      .reshape(picks);
}

Tensor Tensor::gather(int64_t dim, const Tensor& index) const {
  constexpr const char* kName = "gather";
  const Tensor x = at_least_1d(kName, *this);
  const size_t d = wrap_dim(kName, dim, shape());
  const Tensor table =
      internal::corner(kName, x, at_least_1d(kName, index).shape(), d);
  return gather_in_range(
      table, d,
      internal::checked_places("gather: index", index, x.size(d), device()));
}

Tensor Tensor::index_select(int64_t dim, const Tensor& index) const {
  constexpr const char* kName = "index_select";
  const Tensor x = at_least_1d(kName, *this);
  const size_t d = wrap_dim(kName, dim, shape());
  if (array_of(index, kName).rank() > 1 ||
      (this->dim() == 0 && index.numel() != 1)) {
    fail(kName,
         ": index must be a vector, of one element for a 0-d tensor, but is ",
         index.shape());
  }
  const Tensor picks =
      select_in_range(x, d,
                      internal::checked_places("index_select: index", index,
                                               x.size(d), device()));
  return this->dim() == 0 ? picks.reshape({}) : picks;
}

}  // namespace tandem
