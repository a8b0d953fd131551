// sort, argsort and topk. The routine kArgsort finds the order, and a gather
// fetches the values, which gives them their gradient.
#include "autograd/ops/common.h"
#include "autograd/ops/indexing/gather.h"
#include "autograd/ops/shape/views.h"

namespace tandem {
namespace internal {
namespace {

// Where the first `count` values along `dim` are, or else all of them.
Tensor places_in_order(const char* name, const Tensor& x, int64_t dim,
                       std::optional<int64_t> count, bool descending) {
  wrap_dim(name, dim, array_of(x, name).shape());
  const Tensor lines =
      at_least_1d(name, x.detach()).transpose(dim, -1).to(widened(x.dtype()));
  Shape shape = lines.shape();
  const Shape folded = around(shape, shape.size() - 1);
  shape.back() = count.value_or(folded[1]);
  if (shape.back() < 0 || shape.back() > folded[1]) {
    fail(name, ": k is ", shape.back(),
         ", but must be 0 to the size of dimension ", dim, " of shape ",
         x.shape());
  }
  // Both devices have a body, so only empty operands get to the composite.
  const Tensor places = run_routine(
      name, Op::kArgsort,
      {internal::in_row_major(
          internal::regroup(lines, {folded[0], folded[1]}))},
      {{{folded[0], shape.back()}, DType::kInt64}},
      Attributes::of(ArgsortAttributes{descending ? 1 : 0}),
      [&] { return TensorList{zeros(shape, {DType::kInt64, x.device()})}; })[0];
  return x.dim() == 0 && shape.back() == 1
             ? places.reshape({})
             : places.reshape(shape).transpose(dim, -1);
}

Extrema with_values(const Tensor& x, int64_t dim, const Tensor& places) {
  return {gather_in_range(x, dim, places), places};
}

}  // namespace
}  // namespace internal

using internal::places_in_order;

Tensor Tensor::argsort(int64_t dim, SortOptions options) const {
  return places_in_order("argsort", *this, dim, {}, options.descending);
}

Extrema Tensor::sort(int64_t dim, SortOptions options) const {
  return internal::with_values(
      *this, dim, places_in_order("sort", *this, dim, {}, options.descending));
}

Extrema Tensor::topk(int64_t k, int64_t dim, TopkOptions options) const {
  return internal::with_values(
      *this, dim, places_in_order("topk", *this, dim, k, options.largest));
}

}  // namespace tandem
