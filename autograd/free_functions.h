// Tensor's methods as functions: exp(x) is x.exp(), and sum(x, 1) is x.sum(1).
//
// Each is a template that takes a Tensor and nothing else. So exp(2.0) and
// max({1, 2}) mean what they do without it, and a function of your own with
// one of these names comes first.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <vector>

#include "autograd/ops.h"
#include "autograd/tensor.h"

namespace tandem {

template <std::same_as<Tensor> T>
Tensor max(const T& a, const T& b) {
  return maximum(a, b);
}

template <std::same_as<Tensor> T>
Tensor min(const T& a, const T& b) {
  return minimum(a, b);
}

template <std::same_as<Tensor> T>
Tensor pow(Scalar base, const T& exponent) {
  return internal::power_of(base, exponent);
}

// NOLINTBEGIN(bugprone-macro-parentheses): they come with their own.
#define TANDEM_FUNCTION(name, parameters, arguments) \
  template <std::same_as<Tensor> T>                  \
  auto name parameters {                             \
    return x.name arguments;                         \
  }
#define TANDEM_UNARY(name) TANDEM_FUNCTION(name, (const T& x), ())
#define TANDEM_BINARY(name) \
  TANDEM_FUNCTION(name, (const T& x, const TensorOrScalar& y), (y))
#define TANDEM_REDUCTION(name)                                               \
  TANDEM_FUNCTION(name,                                                      \
                  (const T& x, const Dims& dims = {}, bool keepdim = false), \
                  (dims, keepdim))
#define TANDEM_ALONG_DIM(name) \
  TANDEM_FUNCTION(name, (const T& x, int64_t dim), (dim))
#define TANDEM_OVER_DIM(name)                                                 \
  TANDEM_FUNCTION(name,                                                       \
                  (const T& x, std::integral auto dim, bool keepdim = false), \
                  (dim, keepdim))
// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
TANDEM_UNARY(abs) TANDEM_UNARY(atanh) TANDEM_UNARY(ceil) TANDEM_UNARY(cos)
TANDEM_UNARY(erf) TANDEM_UNARY(exp) TANDEM_UNARY(expm1) TANDEM_UNARY(floor)
TANDEM_UNARY(isfinite) TANDEM_UNARY(isinf) TANDEM_UNARY(isnan) TANDEM_UNARY(log)
TANDEM_UNARY(log1p) TANDEM_UNARY(log2) TANDEM_UNARY(logical_not) TANDEM_UNARY(neg)
TANDEM_UNARY(reciprocal) TANDEM_UNARY(relu) TANDEM_UNARY(round) TANDEM_UNARY(rsqrt)
TANDEM_UNARY(sigmoid) TANDEM_UNARY(sign) TANDEM_UNARY(sin) TANDEM_UNARY(sqrt)
TANDEM_UNARY(square) TANDEM_UNARY(tan) TANDEM_UNARY(tanh) TANDEM_UNARY(clone)
TANDEM_UNARY(t) TANDEM_UNARY(nonzero) TANDEM_UNARY(max) TANDEM_UNARY(min)
TANDEM_UNARY(argmax) TANDEM_UNARY(argmin) TANDEM_UNARY(prod) TANDEM_UNARY(squeeze)
TANDEM_UNARY(erfinv) TANDEM_UNARY(inverse) TANDEM_UNARY(numel)

TANDEM_BINARY(mul) TANDEM_BINARY(div) TANDEM_BINARY(floor_divide) TANDEM_BINARY(remainder)
TANDEM_BINARY(pow) TANDEM_BINARY(eq) TANDEM_BINARY(ne) TANDEM_BINARY(lt)
TANDEM_BINARY(le) TANDEM_BINARY(gt) TANDEM_BINARY(ge)

TANDEM_REDUCTION(sum) TANDEM_REDUCTION(mean) TANDEM_REDUCTION(amax) TANDEM_REDUCTION(amin)
TANDEM_REDUCTION(any) TANDEM_REDUCTION(all) TANDEM_REDUCTION(logsumexp)

TANDEM_FUNCTION(softmax, (const T& x, int64_t dim, SoftmaxOptions options = {}), (dim, options))
TANDEM_FUNCTION(log_softmax, (const T& x, int64_t dim, SoftmaxOptions options = {}), (dim, options))
TANDEM_ALONG_DIM(cumsum) TANDEM_ALONG_DIM(cumprod)
TANDEM_ALONG_DIM(squeeze) TANDEM_ALONG_DIM(unsqueeze)

TANDEM_OVER_DIM(max) TANDEM_OVER_DIM(min) TANDEM_OVER_DIM(argmax) TANDEM_OVER_DIM(argmin)
TANDEM_OVER_DIM(prod)

TANDEM_FUNCTION(add, (const T& x, const TensorOrScalar& y, AddOptions options = {}), (y, options))
TANDEM_FUNCTION(sub, (const T& x, const TensorOrScalar& y, AddOptions options = {}), (y, options))
TANDEM_FUNCTION(addcmul, (const T& x, const Tensor& a, const Tensor& b, AddcOptions options = {}), (a, b, options))
TANDEM_FUNCTION(addcdiv, (const T& x, const Tensor& a, const Tensor& b, AddcOptions options = {}), (a, b, options))
TANDEM_FUNCTION(lerp, (const T& x, const Tensor& end, const TensorOrScalar& weight), (end, weight))
TANDEM_FUNCTION(nan_to_num, (const T& x, const NanToNumOptions& options = {}), (options))
TANDEM_FUNCTION(clamp, (const T& x, std::optional<Scalar> min, std::optional<Scalar> max = {}), (min, max))
TANDEM_FUNCTION(clip, (const T& x, std::optional<Scalar> min, std::optional<Scalar> max = {}), (min, max))
TANDEM_FUNCTION(clamp_min, (const T& x, Scalar min), (min))
TANDEM_FUNCTION(clamp_max, (const T& x, Scalar max), (max))
TANDEM_FUNCTION(masked_fill, (const T& x, const Tensor& mask, Scalar value), (mask, value))
TANDEM_FUNCTION(masked_select, (const T& x, const Tensor& mask), (mask))
TANDEM_FUNCTION(tril, (const T& x, int64_t diagonal = 0), (diagonal))
TANDEM_FUNCTION(triu, (const T& x, int64_t diagonal = 0), (diagonal))
TANDEM_FUNCTION(var, (const T& x, const Dims& dims = {}, const VarOptions& options = {}), (dims, options))
TANDEM_FUNCTION(std, (const T& x, const Dims& dims = {}, const VarOptions& options = {}), (dims, options))
TANDEM_FUNCTION(norm, (const T& x, double p = 2, const Dims& dims = {}, bool keepdim = false), (p, dims, keepdim))
TANDEM_FUNCTION(sort, (const T& x, int64_t dim = -1, SortOptions options = {}), (dim, options))
TANDEM_FUNCTION(argsort, (const T& x, int64_t dim = -1, SortOptions options = {}), (dim, options))
TANDEM_FUNCTION(topk, (const T& x, int64_t k, int64_t dim = -1, TopkOptions options = {}), (k, dim, options))
TANDEM_FUNCTION(gather, (const T& x, int64_t dim, const Tensor& index), (dim, index))
TANDEM_FUNCTION(index_select, (const T& x, int64_t dim, const Tensor& index), (dim, index))
TANDEM_FUNCTION(scatter, (const T& x, int64_t dim, const Tensor& index, const TensorOrScalar& source), (dim, index, source))
TANDEM_FUNCTION(scatter_add, (const T& x, int64_t dim, const Tensor& index, const Tensor& source), (dim, index, source))
TANDEM_FUNCTION(index_add, (const T& x, int64_t dim, const Tensor& index, const Tensor& source, AddOptions options = {}), (dim, index, source, options))
TANDEM_FUNCTION(flip, (const T& x, const Dims& dims), (dims))
TANDEM_FUNCTION(permute, (const T& x, const Dims& dims), (dims))
TANDEM_FUNCTION(roll, (const T& x, const Dims& shifts, const Dims& dims = {}), (shifts, dims))
TANDEM_FUNCTION(repeat_interleave, (const T& x, const TensorOrScalar& repeats, std::optional<int64_t> dim = {}), (repeats, dim))
TANDEM_FUNCTION(reshape, (const T& x, const Shape& shape), (shape))
TANDEM_FUNCTION(view, (const T& x, const Shape& shape), (shape))
TANDEM_FUNCTION(view_as, (const T& x, const Tensor& other), (other))
TANDEM_FUNCTION(expand_as, (const T& x, const Tensor& other), (other))
TANDEM_FUNCTION(type_as, (const T& x, const Tensor& other), (other))
TANDEM_FUNCTION(unfold, (const T& x, int64_t dim, int64_t size, int64_t step), (dim, size, step))
TANDEM_FUNCTION(flatten, (const T& x, int64_t start_dim = 0, int64_t end_dim = -1), (start_dim, end_dim))
TANDEM_FUNCTION(unflatten, (const T& x, int64_t dim, const Shape& sizes), (dim, sizes))
TANDEM_FUNCTION(transpose, (const T& x, int64_t dim0, int64_t dim1), (dim0, dim1))
TANDEM_FUNCTION(diagonal, (const T& x, const DiagonalOptions& options = {}), (options))
TANDEM_FUNCTION(narrow, (const T& x, int64_t dim, int64_t start, int64_t length), (dim, start, length))
TANDEM_FUNCTION(select, (const T& x, int64_t dim, int64_t index), (dim, index))
TANDEM_FUNCTION(unbind, (const T& x, int64_t dim = 0), (dim))
TANDEM_FUNCTION(chunk, (const T& x, int64_t chunks, int64_t dim = 0), (chunks, dim))
TANDEM_FUNCTION(split, (const T& x, int64_t size, int64_t dim = 0), (size, dim))
TANDEM_FUNCTION(split, (const T& x, const std::vector<int64_t>& sizes, int64_t dim = 0), (sizes, dim))
TANDEM_FUNCTION(split, (const T& x, std::initializer_list<int64_t> sizes, int64_t dim = 0), (sizes, dim))
// clang-format on

#undef TANDEM_FUNCTION
#undef TANDEM_UNARY
#undef TANDEM_BINARY
#undef TANDEM_REDUCTION
#undef TANDEM_ALONG_DIM
#undef TANDEM_OVER_DIM

}  // namespace tandem
