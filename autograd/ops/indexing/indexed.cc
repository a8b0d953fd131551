#include "autograd/indexed.h"

#include <array>
#include <vector>

#include "autograd/ops/common.h"
#include "autograd/ops/doubling.h"
#include "autograd/ops/indexing/gather.h"
#include "autograd/tensor_index.h"

namespace tandem {
namespace {

void check_same_type(const char* op, const Tensor& x, const Tensor& source) {
  if (array_of(x, op).dtype() != array_of(source, op).dtype()) {
    fail(op, ": the source must be ", x.dtype(), ", not ", source.dtype());
  }
}

// The subscripts [:, ..., :, index], with a vector at `dim`.
std::vector<TensorIndex> subscripts_at(const char* op, const Tensor& x,
                                       int64_t dim, const Tensor& index) {
  if (array_of(index, op).dtype() != DType::kInt64 || index.dim() > 1) {
    fail(op, ": the index must be an int64 vector, not ", index.dtype(), " ",
         index.shape());
  }
  std::vector<TensorIndex> all(wrap_dim(op, dim, shape_of(op, x)), Slice());
  all.emplace_back(index.flatten());
  return all;
}

// Combines the values that share an index, and writes each result over its
// element of `x`. Sorting by index makes those values neighbours.
template <class Combine>
Tensor scatter_combined(const Tensor& x, int64_t dim, const Tensor& index,
                        const Tensor& values, Combine combine) {
  const auto [places, order] = index.sort(dim);
  const Tensor totals = internal::scan_with(
      std::array{gather_in_range(values, dim, order), places}, dim,
      [&](const auto& earlier, const auto& later) {
        return std::array{where(earlier[1] == later[1],
                                combine(earlier[0], later[0]), later[0]),
                          later[1]};
      })[0];
  // Only the last of a run is complete, so only that may get a gradient.
  const Tensor next =
      cat({places, full_like(places.slice(dim, 0, 1), -1)}, dim).slice(dim, 1);
  return x.scatter(dim, places, where(places != next, totals, totals.detach()));
}

// The values that equal a result share its gradient. As in PyTorch, an element
// of `x` that does is counted even if it was not included.
TensorList scattered_extremum_gradients(const FunctionContext& context) {
  const Tensor x = context.saved(0), values = context.saved(1),
               index = context.saved(2), result = context.saved(3);
  const int64_t dim = context.constant(0);
  const Tensor own = (x == result).to(x.dtype());
  const Tensor sent = (values == result.gather(dim, index)).to(x.dtype());
  const Tensor share = context.grad() / own.scatter_add(dim, index, sent);
  return {context.constant(1) != 0 ? own * share
                                   : (own * share).scatter(dim, index, 0),
          sent * share.gather(dim, index)};
}

Tensor scattered_extremum(const Tensor& x, int64_t dim, const Tensor& index,
                          const Tensor& values, bool smallest,
                          bool include_self) {
  const auto best = smallest ? minimum : maximum;
  return custom_function(
      "scatter_reduce", {x, values},
      [&](FunctionContext& context) {
        const Tensor sent = scatter_combined(x, dim, index, values, best);
        Tensor result = include_self ? best(x, sent) : sent;
        context.save_for_backward({x, values, index, result});
        context.save_constants({dim, include_self ? 1 : 0});
        return result;
      },
      scattered_extremum_gradients, {.pure = true});
}

// `x` and `values` have a dimension, and `values` the shape of `index`.
Tensor scatter_lines(const Tensor& x, int64_t dim, const Tensor& index,
                     const Tensor& values, ScatterReduction reduce,
                     bool include_self) {
  if (reduce == ScatterReduction::kAmax || reduce == ScatterReduction::kAmin) {
    return scattered_extremum(x, dim, index, values,
                              reduce == ScatterReduction::kAmin, include_self);
  }
  const auto starting_from = [&](const Tensor& own, Scalar identity) {
    return include_self ? own : own.scatter(dim, index, identity);
  };
  if (reduce == ScatterReduction::kProd) {
    return starting_from(x, 1) *
           scatter_combined(
               ones_like(x), dim, index, values,
               [](const Tensor& a, const Tensor& b) { return a * b; });
  }
  Tensor sums = starting_from(x, 0).scatter_add(dim, index, values);
  if (reduce == ScatterReduction::kSum) {
    return sums;
  }
  const Tensor counts =
      starting_from(ones_like(x, {DType::kInt64}), 0)
          .scatter_add(dim, index, ones_like(index, {DType::kInt64}));
  return is_floating(x.dtype()) ? sums / counts
                                : sums.floor_divide(counts).to(x.dtype());
}

}  // namespace

Tensor take(const Tensor& x, const Tensor& index) {
  const Tensor flat = check_defined("take", x).flatten();
  return flat.index(subscripts_at("take", flat, 0, index.flatten()))
      .reshape(index.shape());
}

Tensor take_along_dim(const Tensor& x, const Tensor& indices,
                      std::optional<int64_t> dim) {
  constexpr const char* kOp = "take_along_dim";
  if (!dim) {
    return x.flatten().gather(0, indices.flatten());
  }
  Shape table = shape_of(kOp, x), picks = shape_of(kOp, indices);
  if (table.size() != picks.size() || table.empty()) {
    fail(kOp, ": the input ", table, " and the indices ", picks,
         " must have the same number of dimensions, and at least one");
  }
  const size_t d = wrap_dim(kOp, *dim, table);
  picks[d] = table[d];
  picks = table = broadcast_shapes(kOp, table, picks);
  picks[d] = indices.size(*dim);
  return x.expand(table).gather(
      *dim, where(indices < 0, indices + table[d], indices).expand(picks));
}

Tensor index_copy_(const Tensor& x, int64_t dim, const Tensor& index,
                   const Tensor& source) {
  constexpr const char* kOp = "index_copy";
  const std::vector<TensorIndex> subscripts = subscripts_at(kOp, x, dim, index);
  check_same_type(kOp, x, source);
  const Tensor target = internal::at_least_1d(kOp, x);
  Shape picks = target.shape();
  picks[subscripts.size() - 1] = index.numel();
  if (internal::at_least_1d(kOp, source).shape() != picks) {
    fail(kOp, ": the source must be ", picks, ", but is ", source.shape());
  }
  checked_indices("index_copy: index", index, target.size(dim));
  target.index_put_(subscripts, source);
  return x;
}

Tensor index_copy(const Tensor& x, int64_t dim, const Tensor& index,
                  const Tensor& source) {
  return index_copy_(x.clone(), dim, index, source);
}

Tensor index_fill_(const Tensor& x, int64_t dim, const Tensor& index,
                   const TensorOrScalar& value) {
  constexpr const char* kOp = "index_fill";
  const std::vector<TensorIndex> subscripts = subscripts_at(kOp, x, dim, index);
  if (!value.is_tensor()) {
    internal::held_by(kOp, x.dtype(), value.scalar());
  } else if (!shape_of(kOp, value.tensor()).empty()) {
    fail(kOp, ": the value must be 0-d, but is ", value.tensor().shape());
  }
  // Through a mask, an index that repeats adds to the value's gradient once.
  const Tensor target = internal::at_least_1d(kOp, x);
  std::vector<TensorIndex> masked = subscripts;
  masked.back() = zeros({target.size(dim)}, {DType::kBool, x.device()})
                      .index_put_({subscripts.back()}, true);
  target.index_put_(masked, value);
  return x;
}

Tensor index_fill(const Tensor& x, int64_t dim, const Tensor& index,
                  const TensorOrScalar& value) {
  return index_fill_(x.clone(), dim, index, value);
}

Tensor index_put_(const Tensor& x, const Tensors& indices, const Tensor& values,
                  IndexPutOptions options) {
  check_same_type("index_put", x, values);
  const std::vector<TensorIndex> subscripts(indices.begin(), indices.end());
  if (!options.accumulate) {
    return x.index_put_(subscripts, values);
  }
  const Tensor places = arange(x.numel(), {.device = x.device()})
                            .reshape(x.shape())
                            .index(subscripts);
  const Tensor terms = values.to(x.device()).expand(places.shape());
  return x.add_(x.new_zeros({x.numel()})
                    .index_add_(0, places.flatten(), terms.flatten())
                    .reshape(x.shape()));
}

Tensor index_put(const Tensor& x, const Tensors& indices, const Tensor& values,
                 IndexPutOptions options) {
  return index_put_(x.clone(), indices, values, options);
}

Tensor masked_scatter(const Tensor& x, const Tensor& mask,
                      const Tensor& source) {
  constexpr const char* kOp = "masked_scatter";
  check_same_type(kOp, x, source);
  if (array_of(mask, kOp).dtype() != DType::kBool) {
    fail(kOp, ": the mask must be bool, not ", mask.dtype());
  }
  const Shape shape = broadcast_shapes(kOp, x.shape(), mask.shape());
  const Tensor counts = mask.expand(shape).flatten().cumsum(0);
  check_all(
      "masked_scatter: the mask selects more elements than the source has",
      counts <= source.numel());
  // The zero in front is for the elements before the first that is selected.
  const Tensor table = cat({source.new_zeros({1}), source.flatten()});
  return where(mask,
               select_in_range(table, 0, counts.clamp_max(source.numel()))
                   .reshape(shape),
               x);
}

Tensor scatter_reduce(const Tensor& x, int64_t dim, const Tensor& index,
                      const Tensor& source, ScatterReduction reduce,
                      ScatterReduceOptions options) {
  constexpr const char* kOp = "scatter_reduce";
  check_same_type(kOp, x, source);
  if (reduce == ScatterReduction::kMean && x.dtype() == DType::kBool) {
    fail(kOp, ": bools have no mean");
  }
  const int64_t d = wrap_dim(kOp, dim, x.shape());
  if (check_defined(kOp, index).numel() == 0) {
    return x.clone();
  }
  const Tensor lines = internal::at_least_1d(kOp, x);
  const Tensor places = internal::checked_places(
      "scatter_reduce: index", internal::at_least_1d(kOp, index), lines.size(d),
      x.device());
  const Tensor values = internal::corner(
      kOp, internal::at_least_1d(kOp, source), places.shape(), -1);
  return in_float32("scatter_reduce", lines, values,
                    [&](const Tensor& own, const Tensor& sent) {
                      return scatter_lines(own, d, places, sent, reduce,
                                           options.include_self);
                    })
      .reshape(x.shape());
}

}  // namespace tandem
