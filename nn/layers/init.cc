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
#include "autograd/op_tools.h"
#include "autograd/ops.h"

namespace tandem::nn::init {
namespace {

// The limit of a uniform distribution whose standard deviation is 1.
constexpr double kUniformLimit = std::numbers::sqrt3;

Shape weight_shape(const char* op, const Tensor& weight) {
  Shape shape = shape_of(op, weight);
  if (shape.size() < 2) {
    fail(op, ": needs at least two dimensions, but the shape is ", shape);
  }
  return shape;
}

// How many weights lead into an output, or out of an input.
double fan(const char* op, const Tensor& weight, FanMode mode) {
  Shape shape = weight_shape(op, weight);
  shape[mode == FanMode::kFanIn ? 0 : 1] = 1;
  return std::max<int64_t>(numel(shape), 1);
}

double xavier_deviation(const char* op, const Tensor& weight, double gain) {
  return gain * std::sqrt(2 / (fan(op, weight, FanMode::kFanIn) +
                               fan(op, weight, FanMode::kFanOut)));
}

double kaiming_deviation(const char* op, const Tensor& weight,
                         const KaimingOptions& options) {
  if (check_defined(op, weight).numel() == 0) {
    warn(concat(op, ": no elements"),
         concat(op, ": a weight of shape ", weight.shape(),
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

}  // namespace

// A half type gets float32's numbers, rounded once.
Tensor default_uniform(const Shape& shape, int64_t fan_in,
                       const TensorOptions& options) {
  const DType dtype = options.dtype.value_or(get_default_dtype());
  const DType drawn = dtype == DType::kFloat64 ? dtype : DType::kFloat32;
  return rand(shape, {drawn, options.device})
      .mul_(2)
      .sub_(1)
      .mul_(fan_in > 0 ? 1 / std::sqrt(fan_in) : 0)
      .to(dtype);
}

Tensor default_uniform_(const Tensor& tensor, int64_t fan_in) {
  const NoGradGuard no_grad;
  return tensor.defined()
             ? tensor.copy_(default_uniform(tensor.shape(), fan_in,
                                            {.device = tensor.device()}))
             : tensor;
}

double calculate_gain(Nonlinearity nonlinearity, double slope) {
  switch (nonlinearity) {
    case Nonlinearity::kTanh:
      return 5.0 / 3;
    case Nonlinearity::kReLU:
      return std::numbers::sqrt2;
    case Nonlinearity::kLeakyReLU:
      return std::sqrt(2 / (1 + slope * slope));
    case Nonlinearity::kSELU:
      return 0.75;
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

Tensor eye_(const Tensor& matrix) {
  const auto [rows, columns] = check_defined("eye_", matrix).sizes<2>();
  const NoGradGuard no_grad;
  return matrix.copy_(eye(rows, columns));
}

Tensor uniform_(const Tensor& tensor, double low, double high) {
  const NoGradGuard no_grad;
  return tensor.uniform_(low, high);
}

Tensor normal_(const Tensor& tensor, double mean, double std) {
  const NoGradGuard no_grad;
  return tensor.normal_(mean, std);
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
  check_floating("trunc_normal_", tensor);
  if (mean < a - 2 * deviation || mean > b + 2 * deviation) {
    warn("trunc_normal_: far bounds",
         concat("trunc_normal_: the mean ", mean, " is more than 2 std from [",
                a, ", ", b, "], so the values may be wrongly distributed"));
  }
  const double scale = deviation * std::numbers::sqrt2;
  const double low = std::erf((a - mean) / scale),
               high = std::erf((b - mean) / scale);
  const double most = std::nextafter(1.0, 0.0);
  const Tensor shares =
      rand_like(tensor, {DType::kFloat64}) * (high - low) + low;
  const NoGradGuard no_grad;
  return tensor.copy_(
      (shares.clamp(-most, most).erfinv() * scale + mean).clamp(a, b));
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
  fail_as<OutOfMemoryError>("orthogonal_: out of memory for shape ",
                            weight.shape());
}

}  // namespace tandem::nn::init
