#include "autograd/fills.h"

#include <algorithm>
#include <cmath>

#include "autograd/ops/common.h"
#include "tensor/runtime/recorder.h"

namespace tandem {
namespace {

Tensor triangle_indices(Tensor (Tensor::*keep)(int64_t) const, int64_t rows,
                        int64_t columns, int64_t offset,
                        const TensorOptions& options) {
  // They depend on no data, so finding them at once breaks no graph.
  const internal::RecorderScope eager(nullptr);
  return (ones({rows, columns}, {DType::kBool}).*keep)(offset)
      .nonzero()
      .t()
      .contiguous()
      .to(options.device.value_or(Device::cpu()),
          options.dtype.value_or(DType::kInt64))
      .requires_grad_(options.requires_grad);
}

}  // namespace

Tensor logspace(double start, double end, int64_t steps, double base,
                TensorOptions options) {
  const DType dtype = options.dtype.value_or(get_default_dtype());
  if (!is_floating(dtype)) {
    start = std::trunc(start);
    end = std::trunc(end);
  }
  const Tensor made =
      internal::power_of(
          base, linspace(start, end, steps, {DType::kFloat64, options.device}))
          .to(dtype);
  return options.requires_grad ? made.requires_grad_() : made;
}

Tensor tril_indices(int64_t rows, int64_t columns, int64_t offset,
                    TensorOptions options) {
  return triangle_indices(&Tensor::tril, rows, columns, offset, options);
}

Tensor triu_indices(int64_t rows, int64_t columns, int64_t offset,
                    TensorOptions options) {
  return triangle_indices(&Tensor::triu, rows, columns, offset, options);
}

Tensor randint_like(const Tensor& like, int64_t low, int64_t high,
                    TensorOptions options) {
  const Shape shape = shape_of("randint_like", like);
  options.dtype = options.dtype.value_or(like.dtype());
  options.device = options.device.value_or(like.device());
  return randint(low, high, shape, options);
}

Tensor normal(const TensorOrScalar& mean, const TensorOrScalar& std) {
  const Tensor sum = mean + std;
  check_floating("normal", (mean.is_tensor() ? mean : std).tensor());
  const Tensor spread = zeros_like(sum) + std;
  check_all("normal: std must not be negative", spread >= 0);
  const Tensor drawn = mean + spread * randn_like(sum);
  return drawn.requires_grad()
             ? where(ones_like(sum, {DType::kBool}), drawn.detach(), sum)
             : drawn;
}

Tensor random_(const Tensor& x, int64_t low, std::optional<int64_t> high) {
  const DType dtype = array_of(x, "random_").dtype();
  const int digits = internal::traits(dtype).digits;
  const int64_t end = dtype == DType::kInt64 ? INT64_MAX
                                             : (int64_t{1} << digits) +
                                                   (is_floating(dtype) ? 1 : 0);
  return x.copy_(randint_like(x, low, high.value_or(end)));
}

Tensor exponential_(const Tensor& x, double rate) {
  check_floating("exponential_", x);
  if (!(rate > 0)) {
    fail("exponential_: the rate must be positive, but is ", rate);
  }
  // Callers divide by these numbers and take their logarithms, so none is 0.
  const DType dtype = widened(x.dtype());
  const double least = std::ldexp(1.0, -internal::traits(dtype).digits);
  return x.copy_((-rand_like(x, {dtype}).clamp_min(least)).log1p() / -rate);
}

Tensor fill_diagonal_(const Tensor& x, Scalar value,
                      FillDiagonalOptions options) {
  const Shape shape = shape_of("fill_diagonal_", x);
  if (shape.size() < 2 ||
      (shape.size() > 2 && shape != Shape::filled(shape.size(), shape[0]))) {
    fail("fill_diagonal_: needs a matrix, or dimensions of one size, but got ",
         shape);
  }
  if (options.wrap && shape[0] > shape[1]) {
    const TensorOptions there{.device = x.device()};
    const Tensor rows = arange(shape[0], there) % (shape[1] + 1);
    return x.masked_fill_(rows.unsqueeze(1) == arange(shape[1], there), value);
  }
  Tensor diagonal = x;
  while (diagonal.dim() > 1) {
    diagonal = diagonal.diagonal();
  }
  diagonal.fill_(value);
  return x;
}

}  // namespace tandem
