#include "nn/distributions/parameters.h"

#include <cmath>

#include "autograd/factories.h"
#include "autograd/op_tools.h"
#include "tensor/fail.h"

namespace tandem::internal {

std::optional<Shape> common_shape(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) {
    return common_shape(b, a);
  }
  Shape both = a;
  for (size_t i = 0; i < b.size(); ++i) {
    int64_t& size = both[a.size() - b.size() + i];
    if (size == 1) {
      size = b[i];
    } else if (b[i] != 1 && b[i] != size) {
      return std::nullopt;
    }
  }
  return both;
}

Tensor expanded(const Tensor& x, const Shape& shape) {
  return x.shape() == shape ? x : x.expand(shape);
}

std::pair<Tensor, Tensor> broadcast_parameters(const char* name,
                                               const TensorOrScalar& a,
                                               const TensorOrScalar& b) {
  TensorOptions like{.dtype = get_default_dtype()};
  for (const TensorOrScalar* given : {&a, &b}) {
    if (given->is_tensor()) {
      check_floating(name, given->tensor());
      like = {given->tensor().dtype(), given->tensor().device()};
    }
  }
  const auto as_tensor = [&](const TensorOrScalar& given) {
    return given.is_tensor() ? given.tensor() : full({}, given.scalar(), like);
  };
  const Tensor first = as_tensor(a), second = as_tensor(b);
  const std::optional<Shape> shape =
      common_shape(first.shape(), second.shape());
  if (!shape) {
    fail(name, ": the parameters ", first.shape(), " and ", second.shape(),
         " do not broadcast to one shape");
  }
  return {expanded(first, *shape), expanded(second, *shape)};
}

Shape batch_of_vectors(const char* name, const Tensor& x) {
  check_floating(name, x);
  const Shape shape = x.shape();
  if (shape.empty() || shape.back() == 0) {
    fail_as<DataError>(name, ": expected [..., N] with N at least 1, but got ",
                       shape);
  }
  return {shape.begin(), shape.end() - 1};
}

Tensor open_uniform(const Shape& shape, const Tensor& like) {
  const Tensor u = rand(shape, {widened(like.dtype()), like.device()});
  return u.clamp_min(epsilon_of(u) / 4);
}

Tensor sum_last(const Tensor& x, int64_t count) {
  Dims dims;
  for (int64_t dim = -count; dim < 0; ++dim) {
    dims.push_back(dim);
  }
  return dims.empty() ? x : x.sum(dims);
}

double epsilon_of(const Tensor& x) {
  return std::ldexp(1, 1 - traits(x.dtype()).digits);
}

}  // namespace tandem::internal
