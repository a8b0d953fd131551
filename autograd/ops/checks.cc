#include "autograd/ops/checks.h"

#include "autograd/op_tools.h"
#include "autograd/tape/tensor_impl.h"
#include "tensor/fail.h"
#include "tensor/ops/ops.h"

namespace tandem {

using internal::array_of;
using internal::fail;

const Tensor& check_defined(const char* op, const Tensor& x) {
  internal::impl(x, op);
  return x;  // NOLINT(bugprone-return-const-ref-from-parameter): for chaining.
}

Shape shape_of(const char* op, const Tensor& x) {
  return array_of(x, op).shape();
}

void check_floating(const char* op, const Tensor& x) {
  if (!is_floating(array_of(x, op).dtype())) {
    fail(op, ": needs a floating-point tensor, not ", x.dtype(),
         "; convert it with to()");
  }
}

void check_probabilities(const char* subject, const Tensor& values) {
  check_range(array_of(values, subject), {subject, 0, 1});
}

void check_all(const char* problem, const Tensor& condition) {
  check_range(array_of(condition), {problem, 1, 1});
}

Tensor checked_indices(const char* subject, const Tensor& indices,
                       int64_t size) {
  const DType dtype = array_of(indices, subject).dtype();
  if (dtype != DType::kInt64 && dtype != DType::kInt32) {
    fail(subject, " must be int64 or int32, not ", dtype);
  }
  Tensor wide = indices.to(DType::kInt64);
  check_range(array_of(wide), {subject, 0, size - 1});
  return wide;
}

void internal::check_has_extremum(const char* op, const Tensor& input,
                                  int64_t count) {
  if (count == 0) {
    fail(op,
         ": there is no maximum or minimum over an empty dimension of shape ",
         input.shape());
  }
}

Scalar internal::held_by(const char* op, DType dtype, Scalar value) {
  const DTypeTraits& type = traits(dtype);
  if (type.category != Category::kInteger) {
    return value;
  }
  if (const auto number = value.to<double>();
      !(number >= type.lowest && number <= type.largest)) {
    fail(op, ": ", dtype, " cannot hold ", number);
  }
  return value;
}

}  // namespace tandem
