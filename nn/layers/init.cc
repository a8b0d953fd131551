#include "nn/init.h"

#include <algorithm>
#include <cmath>
#include <new>
#include <numbers>
#include <numeric>
#include <span>
#include <vector>

#include "autograd/factories.h"
#include "autograd/grad_mode.h"
#include "autograd/ops.h"
#include "autograd/ops/checks.h"
#include "autograd/tape/tensor_impl.h"
#include "tensor/fail.h"
#include "tensor/warnings.h"

namespace tandem::nn::init {
namespace {

using internal::fail;

// The limit of a uniform distribution whose standard deviation is 1.
constexpr double kUniformLimit = std::numbers::sqrt3;

const Shape& weight_shape(const char* op, const Tensor& weight) {
  const Shape& shape = internal::array_of(weight, op).shape();
  if (shape.size() < 2) {
    fail(op, ": needs at least two dimensions, but the shape is ", shape);
  }
  return shape;
}

// How many weights lead into an output, or out of an input.
double fan(const char* op, const Tensor& weight, FanMode mode) {
  Shape shape = weight_shape(op, weight);
  shape[mode == FanMode::kFanIn ? 0 : 1] = 1;
  return std::max<int64_t>(internal::numel(shape), 1);
}

double xavier_deviation(const char* op, const Tensor& weight, double gain) {
  return gain * std::sqrt(2 / (fan(op, weight, FanMode::kFanIn) +
                               fan(op, weight, FanMode::kFanOut)));
}

double kaiming_deviation(const char* op, const Tensor& weight,
                         const KaimingOptions& options) {
  if (internal::array_of(weight, op).numel() == 0) {
    internal::warn(internal::concat(op, ": no elements"),
                   internal::concat(op, ": a weight of shape ", weight.shape(),
                                    " has no elements to initialise"));
  }
  return calculate_gain(options.nonlinearity, options.a) /
         std::sqrt(fan(op, weight, options.mode));
}

// The modified Gram-Schmidt process, on rows of `length`.
void orthonormalize(std::span<double> rows, size_t length) {
  const auto dot = [length](const double* a, const double* b) {
    return std::transform_reduce(a, a + length, b, 0.0);
  };
  for (size_t i = 0; i < rows.size(); i += length) {
    const std::span<double> row = rows.subspan(i, length);
    for (size_t j = 0; j < i; j += length) {
      const double overlap = dot(row.data(), &rows[j]);
      for (size_t k = 0; k < length; ++k) {
        row[k] -= overlap * rows[j + k];
      }
    }
    const double norm = std::sqrt(dot(row.data(), row.data()));
    for (double& value : row) {
      value /= norm;
    }
  }
}

// Winitzki's approximation, which is good to 2e-3, and then Newton's method.
Tensor inverse_erf(const Tensor& y) {
  constexpr double kA = 0.147;
  const Tensor logarithm = (-y).log1p() + y.log1p();
  const Tensor half = logarithm / 2 + 2 / (std::numbers::pi * kA);
  Tensor x =
      y.sign() * ((half.square() - logarithm / kA).sqrt() - half).relu().sqrt();
  for (int i = 0; i < 2; ++i) {
    x = x - (x.erf() - y) * x.square().exp() / (2 * std::numbers::inv_sqrtpi);
  }
  return x;
}

}  // namespace

double calculate_gain(Nonlinearity nonlinearity, double slope) {
  switch (nonlinearity) {
    case Nonlinearity::kTanh:
      return 5.0 / 3;
    case Nonlinearity::kReLU:
      return std::numbers::sqrt2;
    case Nonlinearity::kLeakyReLU:
      return std::sqrt(2 / (1 + slope * slope));
    default:
      return 1;
  }
}

Tensor constant_(const Tensor& tensor, double value) {
  const NoGradGuard no_grad;
  return tensor.fill_(value);
}

Tensor zeros_(const Tensor& tensor) { return constant_(tensor, 0); }
Tensor ones_(const Tensor& tensor) { return constant_(tensor, 1); }

Tensor uniform_(const Tensor& tensor, double low, double high) {
  if (!(low <= high)) {
    fail("uniform_: low ", low, " must not be above high ", high);
  }
  const NoGradGuard no_grad;
  return tensor.copy_(rand_like(tensor) * (high - low) + low);
}

Tensor normal_(const Tensor& tensor, double mean, double std) {
  if (!(std >= 0)) {
    fail("normal_: std must not be negative, but is ", std);
  }
  const NoGradGuard no_grad;
  return tensor.copy_(randn_like(tensor) * std + mean);
}

// Draws from the part of the CDF's range that lies between the bounds.
Tensor trunc_normal_(const Tensor& tensor, const TruncNormalOptions& options) {
  const auto [mean, deviation, a, b] = options;
  if (!(deviation > 0 && a < b && std::isfinite(mean))) {
    fail(
        "trunc_normal_: needs a finite mean, a positive std and a below b, but "
        "got ",
        mean, ", ", deviation, ", ", a, " and ", b);
  }
  internal::check_floating("trunc_normal_", tensor);
  if (mean < a - 2 * deviation || mean > b + 2 * deviation) {
    internal::warn(
        "trunc_normal_: far bounds",
        internal::concat("trunc_normal_: the mean ", mean,
                         " is more than 2 std from [", a, ", ", b,
                         "], so the values may be wrongly distributed"));
  }
  const double scale = deviation * std::numbers::sqrt2;
  const double low = std::erf((a - mean) / scale),
               high = std::erf((b - mean) / scale);
  const double most = std::nextafter(1.0, 0.0);
  const Tensor shares =
      rand_like(tensor, {DType::kFloat64}) * (high - low) + low;
  const NoGradGuard no_grad;
  return tensor.copy_(
      (inverse_erf(shares.clamp(-most, most)) * scale + mean).clamp(a, b));
}

Tensor trunc_normal_(const Tensor& tensor, double mean, double std, double a,
                     double b) {
  return trunc_normal_(tensor, TruncNormalOptions{mean, std, a, b});
}

Tensor xavier_uniform_(const Tensor& weight, double gain) {
  const double limit =
      kUniformLimit * xavier_deviation("xavier_uniform_", weight, gain);
  return uniform_(weight, -limit, limit);
}

Tensor xavier_normal_(const Tensor& weight, double gain) {
  return normal_(weight, 0, xavier_deviation("xavier_normal_", weight, gain));
}

Tensor kaiming_uniform_(const Tensor& weight, const KaimingOptions& options) {
  const double limit =
      kUniformLimit * kaiming_deviation("kaiming_uniform_", weight, options);
  return uniform_(weight, -limit, limit);
}

Tensor kaiming_normal_(const Tensor& weight, const KaimingOptions& options) {
  return normal_(weight, 0,
                 kaiming_deviation("kaiming_normal_", weight, options));
}

Tensor orthogonal_(const Tensor& weight, double gain) try {
  const Shape shape = weight_shape("orthogonal_", weight);
  if (weight.numel() == 0) {
    return weight;
  }
  const int64_t columns = weight.numel() / shape[0];
  const Shape wide{std::min(shape[0], columns), std::max(shape[0], columns)};
  std::vector<double> rows = randn(wide, {DType::kFloat64}).to_vector<double>();
  orthonormalize(rows, wide[1]);
  const Tensor matrix = tensor(rows, wide, {.device = weight.device()}) * gain;
  const NoGradGuard no_grad;
  return weight.copy_(
      (shape[0] <= columns ? matrix : matrix.transpose(0, 1)).reshape(shape));
} catch (const std::bad_alloc&) {
  internal::fail_as<OutOfMemoryError>("orthogonal_: out of memory for shape ",
                                      weight.shape());
}

}  // namespace tandem::nn::init
