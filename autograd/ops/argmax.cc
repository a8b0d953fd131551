// argmax and argmin, and max and min along a dimension, which give the values
// too. All four are the routine kExtremum.
#include "autograd/ops/common.h"
#include "autograd/ops/indexing/gather.h"

namespace tandem {
namespace internal {
namespace {

// The routine's composite. The first peak is the one with the largest negated
// index, and a NaN is a peak.
TensorList extremum_from_reductions(const Tensor& lines, bool smallest) {
  const Tensor x = lines.detach();
  const int64_t size = x.size(1);
  const Tensor best = smallest ? x.amin(1, true) : x.amax(1, true);
  const Tensor places = arange(size, {.device = x.device()}).unsqueeze(1);
  const Tensor indices =
      -where((x == best) + (x != x), -places, -size).amax(1, true);
  return {gather_in_range(lines, 1, indices), indices};
}

Extrema extremum(const char* name, const Tensor& x, int64_t dim, bool keepdim,
                 bool smallest) {
  Shape shape = array_of(x, name).shape();
  const size_t d = wrap_dim(name, dim, shape);
  const Shape folded = shape.empty() ? Shape{1, 1, 1} : around(shape, d);
  check_has_extremum(name, x, folded[1]);

  const Tensor lines = x.reshape(folded);
  const Shape each{folded[0], 1, folded[2]};
  const TensorList found = run_routine(
      name, Op::kExtremum, {lines}, {{each, x.dtype()}, {each, DType::kInt64}},
      Attributes::of(ExtremumAttributes{smallest ? 1 : 0}),
      [&] { return extremum_from_reductions(lines, smallest); });

  if (!shape.empty() && keepdim) {
    shape[d] = 1;
  } else if (!shape.empty()) {
    shape.erase(shape.begin() + d);
  }
  return {found[0].reshape(shape), found[1].reshape(shape)};
}

}  // namespace
}  // namespace internal

using internal::extremum;

Extrema Tensor::max(int64_t dim, bool keepdim) const {
  return extremum("max", *this, dim, keepdim, /*smallest=*/false);
}
Extrema Tensor::min(int64_t dim, bool keepdim) const {
  return extremum("min", *this, dim, keepdim, /*smallest=*/true);
}

Tensor Tensor::argmax(int64_t dim, bool keepdim) const {
  return extremum("argmax", detach(), dim, keepdim, /*smallest=*/false).indices;
}
Tensor Tensor::argmin(int64_t dim, bool keepdim) const {
  return extremum("argmin", detach(), dim, keepdim, /*smallest=*/true).indices;
}

Tensor Tensor::argmax() const { return flatten().argmax(0); }
Tensor Tensor::argmin() const { return flatten().argmin(0); }

}  // namespace tandem
