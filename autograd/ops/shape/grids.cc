// The factories of regular patterns: arange, linspace, eye and meshgrid.
#include <algorithm>
#include <cmath>
#include <utility>

#include "autograd/ops/common.h"
#include "tensor/core/bounds.h"

namespace tandem {
namespace {

Tensor finished(const Tensor& values, const TensorOptions& options,
                DType dtype) {
  const Tensor made = values.to(options.dtype.value_or(dtype));
  return options.requires_grad ? made.requires_grad_() : made;
}

bool wants_integers(const char* op, const TensorOptions& options) {
  if (options.dtype == DType::kBool) {
    fail(op, ": needs a type of numbers, not bool");
  }
  return options.dtype && !is_floating(*options.dtype);
}

}  // namespace

Tensor internal::progression(Scalar start, Scalar end, Scalar step,
                             TensorOptions options) {
  const bool real = is_floating(start.dtype()) || is_floating(end.dtype()) ||
                    is_floating(step.dtype());
  // A double would not hold the difference of large integers.
  using Wide = long double;  // NOLINT(google-runtime-float)
  const Wide steps = (end.to<Wide>() - start.to<Wide>()) / step.to<Wide>();
  const double count = real
                           ? std::ceil((end.to<double>() - start.to<double>()) /
                                       step.to<double>())
                           : static_cast<double>(std::ceil(steps));
  if (!(steps >= 0 && count < 0x1p56)) {
    fail("arange: steps of ", step.to<double>(), " do not lead from ",
         start.to<double>(), " to ", end.to<double>());
  }
  if (wants_integers("arange", options)) {
    start = start.to<int64_t>();
    step = step.to<int64_t>();
  }
  const Tensor places =
      arange(static_cast<int64_t>(count),
             {real ? DType::kFloat64 : DType::kInt64, options.device});
  const Tensor values = places * step + start;
  if (!real && step.to<int64_t>() > 0) {
    note_bounds(array_of(values), start.to<int64_t>(),
                std::max(start.to<int64_t>(), end.to<int64_t>() - 1));
  }
  return finished(values, options, real ? get_default_dtype() : DType::kInt64);
}

// Each half counts from its own end, so that both ends are exact.
Tensor linspace(double start, double end, int64_t steps,
                TensorOptions options) {
  check_shape("linspace", Shape{steps});
  if (wants_integers("linspace", options)) {
    start = std::trunc(start);
    end = std::trunc(end);
  }
  const Tensor places = arange(steps, {DType::kFloat64, options.device});
  const int64_t last = std::max<int64_t>(steps - 1, 1);
  const double step = (end - start) / last;
  return finished(where(places * 2 < last, start + places * step,
                        end - (last - places) * step),
                  options, get_default_dtype());
}

Tensor internal::identity(int64_t rows, int64_t columns,
                          TensorOptions options) {
  check_shape("eye", {rows, columns});
  const TensorOptions there{.device = options.device};
  return finished(arange(rows, there).unsqueeze(1) == arange(columns, there),
                  options, get_default_dtype());
}

Tensor eye(int64_t size, TensorOptions options) {
  return internal::identity(size, size, options);
}

Tensors meshgrid(const Tensors& vectors, MeshgridOptions options) {
  if (vectors.empty()) {
    fail("meshgrid: the list of vectors is empty");
  }
  Shape sizes, places;
  for (const Tensor& vector : vectors) {
    if (array_of(vector, "meshgrid").rank() > 1) {
      fail("meshgrid: expected vectors, but tensor ", sizes.size(), " is ",
           vector.shape());
    }
    places.push_back(std::ssize(sizes));
    sizes.push_back(vector.numel());
  }
  if (options.indexing == Indexing::kXY && sizes.size() > 1) {
    std::swap(sizes[0], sizes[1]);
    std::swap(places[0], places[1]);
  }
  Tensors grids;
  for (size_t i = 0; i < vectors.size(); ++i) {
    Shape along = Shape::filled(sizes.size(), 1);
    along[places[i]] = vectors[i].numel();
    grids.push_back(vectors[i].reshape(along).expand(sizes));
  }
  return grids;
}

}  // namespace tandem
