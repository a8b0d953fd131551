#include "autograd/searching.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "autograd/arranging.h"
#include "autograd/ops/common.h"
#include "autograd/ops/shape/views.h"

namespace tandem {
namespace {

Tensor searched_values(const TensorOrScalar& values, Device device) {
  return values.is_tensor()
             ? internal::bring_to(device, values).tensor().detach()
             : full({}, values.scalar(), {values.scalar().dtype(), device});
}

// The type in which a comparison of the two would be made.
DType compared_type(const char* op, const TensorOrScalar& a,
                    const TensorOrScalar& b) {
  const internal::Operand operands[] = {internal::to_operand(op, a),
                                        internal::to_operand(op, b)};
  return compute_dtype(Op::kEq, operands);
}

// A binary search of lines [L, N] for values [L, M], which finds one bit of all
// the answers in each round.
Tensor count_before(const Tensor& lines, const Tensor& values, bool right) {
  const int64_t size = lines.size(1);
  Tensor count = values.new_zeros(values.shape(), {DType::kInt64});
  for (int64_t step = std::bit_floor<uint64_t>(size); step > 0; step /= 2) {
    const Tensor more = count + step;
    const Tensor last = gather_in_range(lines, 1, more.clamp_max(size) - 1);
    const Tensor is_past = right ? last > values : last >= values;
    count = where(is_past | (more > size), count, more);
  }
  return count;
}

// The order of rows [N, M] by their first column, then their second, and so on.
Tensor dictionary_order(const Tensor& rows) {
  Tensor order = arange(rows.size(0), {.device = rows.device()});
  for (int64_t column = rows.size(1); column-- > 0;) {
    const Tensor keys = select_in_range(rows.select(1, column), 0, order);
    order = select_in_range(order, 0, keys.argsort());
  }
  return order;
}

Unique distinct_slices(const char* op, const Tensor& x,
                       std::optional<int64_t> dim, bool sorts) {
  check_defined(op, x);
  const Tensor whole = dim ? x.detach() : x.detach().flatten();
  const int64_t d = internal::existing_dim(op, dim.value_or(0), whole.shape());
  const int64_t size = whole.size(d);
  const Tensor rows = movedim(whole, d, 0).unsqueeze(-1).flatten(1);
  const Tensor places = arange(size, {.device = x.device()});
  const Tensor order = sorts ? dictionary_order(rows) : places;
  const Tensor lined_up = select_in_range(rows, 0, order);
  const Tensor is_new =
      (places == 0) | ((lined_up != lined_up.roll(1, 0)).sum(1) > 0);
  const Tensor starts = is_new.nonzero().flatten();
  const Tensor ends = cat({starts, starts.new_full({1}, size)}).slice(0, 1);
  const Tensor inverse = places.scatter(0, order, is_new.cumsum(0) - 1);
  const Tensor values = attach_function(
      op, {track(x)},
      select_in_range(whole, d, select_in_range(order, 0, starts)),
      [](const FunctionContext&) -> TensorList {
        fail("unique: there is no derivative; detach() the input");
      });
  return {values, dim ? inverse : inverse.reshape(x.shape()), ends - starts};
}

}  // namespace

Tensor searchsorted(const Tensor& sorted, const TensorOrScalar& values,
                    const SearchOptions& options) {
  constexpr const char* kOp = "searchsorted";
  const Shape shape = shape_of(kOp, sorted);
  const Tensor sought = searched_values(values, sorted.device());
  if (shape.empty() ||
      (shape.size() > 1 &&
       (sought.dim() != sorted.dim() ||
        !std::equal(shape.begin(), shape.end() - 1, sought.shape().begin())))) {
    fail(kOp, ": the sequence ", shape,
         " must be a vector, or match the values ", sought.shape(),
         " in all but the last size");
  }
  if (options.sorter.defined() && options.sorter.shape() != shape) {
    fail(kOp, ": the sorter is ", options.sorter.shape(),
         ", but the sequence is ", shape);
  }
  const Tensor in_order = options.sorter.defined()
                              ? sorted.detach().gather(-1, options.sorter)
                              : sorted.detach();
  const DType dtype = compared_type(kOp, sorted, values);
  const int64_t lines = numel({shape.begin(), shape.end() - 1});
  const int64_t each = shape.size() > 1 ? sought.size(-1) : sought.numel();
  return count_before(in_order.to(dtype).reshape({lines, shape.back()}),
                      sought.to(dtype).reshape({lines, each}), options.right)
      .reshape(sought.shape())
      .to(options.out_int32 ? DType::kInt32 : DType::kInt64);
}

Tensor bucketize(const TensorOrScalar& values, const Tensor& boundaries,
                 const SearchOptions& options) {
  if (shape_of("bucketize", boundaries).size() != 1) {
    fail("bucketize: the boundaries must be a vector, but are ",
         boundaries.shape());
  }
  return searchsorted(boundaries, values, options);
}

Tensor isin(const TensorOrScalar& elements, const TensorOrScalar& among,
            IsinOptions options) {
  // Up to this many, comparing with each is quicker than sorting them.
  constexpr int64_t kFew = 16;
  const DType dtype = compared_type("isin", elements, among);
  const Device device =
      (elements.is_tensor() ? elements : among).tensor().device();
  const Tensor x = searched_values(elements, device).to(dtype);
  const Tensor set = searched_values(among, device).to(dtype).flatten();
  Tensor found;
  if (set.numel() <= kFew) {
    found = (x.unsqueeze(-1) == set).any(-1);
  } else {
    // No value is below a NaN, which would mislead the search.
    const Tensor sorted = set.sort().values;
    const Tensor keys =
        is_floating(dtype) ? where(sorted.isnan(), INFINITY, sorted) : sorted;
    const Tensor places = searchsorted(keys, x).clamp_max(set.numel() - 1);
    found = select_in_range(sorted, 0, places).reshape(x.shape()) == x;
  }
  return options.invert ? ~found : found;
}

Tensor histc(const Tensor& x, const HistcOptions& options) {
  const auto& [bins, min, max] = options;
  check_floating("histc", x);
  if (bins < 1 || !(min <= max) || !std::isfinite(max - min)) {
    fail("histc: cannot make ", bins, " bins from ", min, " to ", max);
  }
  const Tensor values = widened(x.detach()).flatten();
  Tensor low = values.new_full({}, min), high = values.new_full({}, max);
  if (min == max && values.numel() > 0) {
    check_all("histc: a value is not finite, so min and max must be given",
              values.isfinite());
    const Tensor margin = (values.min() == values.max()).to(values.dtype());
    low = values.min() - margin;
    high = values.max() + margin;
  }
  const Tensor places = ((values - low) * bins / (high - low))
                            .to(DType::kInt64)
                            .clamp(0, bins - 1);
  const Tensor inside = (values >= low) & (values <= high);
  return places.new_zeros({bins})
      .scatter_add(0, places, inside.to(DType::kInt64))
      .to(x.dtype());
}

Tensor bincount(const Tensor& x, const BincountOptions& options) {
  const auto& [weights, minlength] = options;
  const DType dtype = array_of(x, "bincount").dtype();
  if (x.dim() != 1 || is_floating(dtype) || dtype == DType::kBool) {
    fail("bincount: needs a vector of integers, not ", dtype, " ", x.shape());
  }
  if (minlength < 0) {
    fail("bincount: minlength must not be negative, but is ", minlength);
  }
  if (weights.defined() && weights.shape() != x.shape()) {
    fail("bincount: the weights are ", weights.shape(), ", but the input is ",
         x.shape());
  }
  const Tensor places = x.to(DType::kInt64);
  if (x.numel() == 0) {
    return places.new_zeros({minlength});
  }
  const Tensor terms = !weights.defined() ? ones_like(places)
                       : weights.dtype() == DType::kFloat32
                           ? weights
                           : weights.to(DType::kFloat64);
  const int64_t size = std::max((places.max() + 1).item<int64_t>(), minlength);
  check_all("bincount: a value is negative", places >= 0);
  return terms.new_zeros({size}).scatter_add(0, places, terms);
}

Unique unique(const Tensor& x, std::optional<int64_t> dim) {
  return distinct_slices("unique", x, dim, /*sorts=*/true);
}

Unique unique_consecutive(const Tensor& x, std::optional<int64_t> dim) {
  return distinct_slices("unique_consecutive", x, dim, /*sorts=*/false);
}

}  // namespace tandem
