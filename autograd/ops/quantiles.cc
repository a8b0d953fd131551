// The functions of statistics.h that pick from sorted values.
#include <cmath>

#include "autograd/ops/common.h"
#include "autograd/ops/indexing/gather.h"
#include "autograd/statistics.h"

namespace tandem {
namespace {

// The values at `places`, which have a size of 1 along `dim`.
Extrema picked(const Tensor& x, int64_t dim, const Tensor& places,
               bool keepdim) {
  const Tensor values =
      gather_in_range(internal::at_least_1d("gather", x), dim, places);
  return keepdim && x.dim() > 0
             ? Extrema{values, places}
             : Extrema{values.squeeze(dim), places.squeeze(dim)};
}

// Of each line along `dim`, with a NaN as the largest value.
Tensor sorting_order(const char* op, const Tensor& x, int64_t dim) {
  wrap_dim(op, dim, shape_of(op, x));
  const Tensor lines = internal::at_least_1d(op, x);
  if (lines.size(dim) == 0) {
    fail(op, ": dimension ", dim, " of shape ", x.shape(), " is empty");
  }
  return lines.argsort(dim);
}

// `sorted` at fractional `ranks`, along the last dimension.
Tensor between_ranks(const Tensor& sorted, const Tensor& ranks,
                     QuantileInterpolation interpolation) {
  const auto at = [&](const Tensor& whole) {
    // A q out of range is refused, but a plan may get here before that.
    return gather_in_range(
        sorted, -1, whole.to(DType::kInt64).clamp(0, sorted.size(-1) - 1));
  };
  switch (interpolation) {
    case QuantileInterpolation::kLower:
      return at(ranks.floor());
    case QuantileInterpolation::kHigher:
      return at(ranks.ceil());
    case QuantileInterpolation::kNearest:
      return at(ranks.round());
    case QuantileInterpolation::kMidpoint:
      return at(ranks.floor()).lerp(at(ranks.ceil()), 0.5);
    default:
      return at(ranks.floor())
          .lerp(at(ranks.ceil()), ranks - ranks.detach().floor());
  }
}

}  // namespace

Extrema median(const Tensor& x, int64_t dim, bool keepdim) {
  const Tensor order = sorting_order("median", x, dim);
  const int64_t size = order.size(dim);
  const Tensor nans = x.isnan().reshape(order.shape()).sum(dim, true);
  const Tensor ranks = where(nans > 0, size - nans, (size - 1) / 2);
  return picked(x, dim, gather_in_range(order, dim, ranks), keepdim);
}

Tensor median(const Tensor& x) {
  if (check_defined("median", x).numel() == 0) {
    return (x.sum() * NAN).to(x.dtype());
  }
  return custom_function(
      "median", {x},
      [&](FunctionContext& context) {
        Tensor middle = median(x.flatten(), 0).values;
        context.save_for_backward({x, middle});
        return middle;
      },
      [](const FunctionContext& context) -> TensorList {
        const Tensor x = context.saved(0);
        const Tensor ties = (x == context.saved(1)) | x.isnan();
        return {where(ties, context.grad() / ties.sum(), 0)};
      },
      {.pure = true});
}

Extrema kthvalue(const Tensor& x, int64_t k, int64_t dim, bool keepdim) {
  const Tensor order = sorting_order("kthvalue", x, dim);
  if (k < 1 || k > order.size(dim)) {
    fail("kthvalue: k is ", k, ", but must be 1 to the size of dimension ", dim,
         " of shape ", x.shape());
  }
  return picked(x, dim, order.narrow(dim, k - 1, 1).clone(), keepdim);
}

Tensor quantile(const Tensor& x, const TensorOrScalar& q,
                const QuantileOptions& options) {
  check_floating("quantile", x);
  const DType wide = widened(x.dtype());
  const Tensor shares = q.is_tensor()
                            ? widened(q.tensor())
                            : full({}, q.scalar(), {wide, x.device()});
  if (x.numel() == 0 || shares.dim() > 1 || shares.dtype() != wide) {
    fail(
        "quantile: needs values, and a number or a vector of their type as q, "
        "but got ",
        x.dtype(), " ", x.shape(), " and ", shares.dtype(), " ",
        shares.shape());
  }
  check_probabilities("quantile: q", shares);

  // The result's shape for one q, and the values with each line last.
  Shape shape = Shape::filled(options.keepdim ? x.dim() : 0, 1);
  Tensor lines = x.flatten();
  if (options.dim) {
    const size_t d = wrap_dim("quantile", *options.dim, x.shape());
    if (x.dim() > 0) {
      lines = x.unsqueeze(-1).transpose(d, -1);
      shape =
          (options.keepdim ? lines : lines.squeeze(d)).select(-1, 0).shape();
    }
  }
  const int64_t size = lines.size(-1);
  const Tensor sorted = widened(lines).reshape({-1, size}).sort().values;
  // A NaN is sorted last, and is every quantile of its line.
  const Tensor ranks = where(sorted.narrow(1, size - 1, 1).isnan(), size - 1,
                             shares.to(x.device()).flatten() * (size - 1));
  if (shares.dim() == 1) {
    shape.insert(shape.begin(), shares.numel());
  }
  return between_ranks(sorted, ranks, options.interpolation)
      .t()
      .reshape(shape)
      .to(x.dtype());
}

}  // namespace tandem
