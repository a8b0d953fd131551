#include "autograd/ops/checks.h"

#include <limits>

#include "autograd/tape/tensor_impl.h"
#include "tensor/fail.h"
#include "tensor/ops/routines.h"

namespace tandem::internal {

void check_floating(const char* op, const Tensor& input) {
  if (!is_floating(array_of(input, op).dtype())) {
    fail(op, ": needs a floating-point tensor, not ", input.dtype(),
         "; convert it with to()");
  }
}

void check_has_extremum(const char* op, const Tensor& input, int64_t count) {
  if (count == 0) {
    fail(op,
         ": there is no maximum or minimum over an empty dimension of shape ",
         input.shape());
  }
}

Scalar held_by(const char* op, DType dtype, Scalar value) {
  if (dtype != DType::kBool && !is_floating(dtype)) {
    visit_dtype(dtype, [&](auto zero) {
      using Limits = std::numeric_limits<decltype(zero)>;
      const auto number = value.to<double>();
      if (!(number >= static_cast<double>(Limits::lowest()) &&
            number <= static_cast<double>(Limits::max()))) {
        fail(op, ": ", dtype, " cannot hold ", number);
      }
    });
  }
  return value;
}

void check_probabilities(const char* subject, const Tensor& values) {
  check_range(array_of(values), {subject, 0, 1});
}

void check_all(const char* problem, const Tensor& condition) {
  check_range(array_of(condition), {problem, 1, 1});
}

Tensor checked_indices(const Tensor& indices, const RangeRule& rule) {
  const DType dtype = array_of(indices, rule.subject).dtype();
  if (dtype != DType::kInt64 && dtype != DType::kInt32) {
    fail(rule.subject, " must be int64 or int32, not ", dtype);
  }
  Tensor wide = indices.to(DType::kInt64);
  check_range(array_of(wide), rule);
  return wide;
}

}  // namespace tandem::internal
