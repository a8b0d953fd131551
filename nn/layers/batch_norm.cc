#include "nn/batch_norm.h"

#include <algorithm>

#include "autograd/factories.h"
#include "autograd/grad_mode.h"
#include "autograd/ops.h"
#include "autograd/ops/precision.h"
#include "autograd/tape/pure_function.h"
#include "autograd/tape/tensor_impl.h"
#include "compiler/fusion.h"
#include "nn/repr.h"
#include "tensor/fail.h"

namespace tandem::internal {
namespace {

// Sums over everything but the channels, and lines vectors up with those.
class Channels {
 public:
  explicit Channels(const Shape& input)
      : shape_(Shape::filled(input.size(), 1)) {
    shape_[1] = input[1];
    for (int64_t d = 0; d < std::ssize(input); ++d) {
      if (d != 1) {
        others_.push_back(d);
        count_ *= input[d];
      }
    }
  }

  int64_t count() const { return count_; }  // Values in each channel.
  Tensor sum(const Tensor& x) const { return x.sum(others_); }
  // An empty batch has no moments, but its gradients must not be NaN.
  Tensor average(const Tensor& sum) const {
    return sum / std::max<int64_t>(count_, 1);
  }
  Tensor mean(const Tensor& x) const { return average(sum(x)); }
  Tensor operator()(const Tensor& vector) const {
    return vector.reshape(shape_);
  }

 private:
  Shape shape_;
  Dims others_;
  int64_t count_ = 1;
};

struct Moments {
  Tensor mean, variance;
};

Moments moments_in_two_passes(const Tensor& x, const Channels& per) {
  Tensor mean = per.mean(x);
  Tensor variance = per.mean((x - per(mean)).square());
  return {std::move(mean), std::move(variance)};
}

// The variance is the mean square less the squared mean, so one kernel reads
// the batch once. In float32 those two would cancel; float64 has the bits to
// spare.
Moments moments_of(const Tensor& x, const Channels& per) {
  if (x.dtype() == DType::kFloat64) {
    return moments_in_two_passes(x, per);
  }
  Moments moments;
  fused([&] {
    const Tensor wide = widened(x).to(DType::kFloat64);
    const Tensor sum = per.sum(wide), squares = per.sum(wide.square());
    const Tensor mean = per.average(sum);
    const Tensor variance = (per.average(squares) - mean.square()).relu();
    moments = {mean.to(DType::kFloat32), variance.to(DType::kFloat32)};
  });
  return moments;
}

// A half type meets float32 moments, and so is only rounded at the end.
Tensor normalize(const Tensor& x, const Moments& moments, const Tensor& weight,
                 const Tensor& bias, double eps) {
  const Channels per(x.shape());
  const Tensor scale = (widened(moments.variance) + eps).rsqrt();
  const Tensor centered = x - per(widened(moments.mean));
  Tensor y = centered * per(weight.defined() ? scale * weight : scale);
  y = bias.defined() ? y + per(bias) : y;
  return is_half(x) ? y.to(x.dtype()) : y;
}

// The gradient through the batch's moments, in closed form: two passes over the
// data, where the chain rule op by op takes twice that.
InputGradients backward_through_batch(const PureTerms& t) {
  const Tensor g = widened(t.g);
  const Scalar eps = t.scalar(0);
  const Tensor x = t.saved(0);
  const Tensor weight = t.saved(1);
  const Channels per(x.shape());
  // The saved moments have no history, which a second derivative would need.
  const Moments moments = is_grad_enabled()
                              ? moments_in_two_passes(widened(x), per)
                              : Moments{t.saved(2), t.saved(3)};
  const Tensor scale = (moments.variance + eps).rsqrt();
  const Tensor centered = x - per(moments.mean);
  const Tensor bias_grad = per.sum(g);
  const Tensor weight_grad = per.sum(g * centered) * scale;
  Tensor x_grad;
  if (t.wanted[0]) {
    const Tensor slope = per(per.average(weight_grad * -scale));
    const Tensor offset = per(per.average(bias_grad));
    const Tensor factor = per(weight.defined() ? scale * weight : scale);
    x_grad = (centered * slope + g - offset) * factor;
  }
  return {x_grad, weight_grad, bias_grad};
}

void move_towards(const Tensor& average, const Tensor& value, double momentum) {
  average.mul_(1 - momentum).add_(value * momentum);
}

// For operands that have been checked. `name` opens error messages.
Tensor normalize_batch(const char* name, const Tensor& input,
                       const Moments& running,
                       const nn::BatchNormCallOptions& options) {
  const Tensor &weight = options.weight, &bias = options.bias;
  const double eps = options.eps;
  if (!options.training) {
    return normalize(input, running, weight, bias, eps);
  }
  const Channels per(input.shape());
  const auto count = static_cast<double>(per.count());
  if (count == 1) {
    fail(name,
         ": training needs more than one value for each channel, but input is ",
         input.shape());
  }
  const Moments batch = moments_of(input.detach(), per);
  if (running.mean.defined() && count > 0) {
    const NoGradGuard no_grad;
    move_towards(running.mean, batch.mean, options.momentum);
    move_towards(running.variance, batch.variance * (count / (count - 1)),
                 options.momentum);
  }
  return pure_function(
      "batch_norm", {input, weight, bias},
      {input, weight, batch.mean, batch.variance}, {eps},
      [&] { return normalize(input, batch, weight, bias, eps); },
      backward_through_batch);
}

}  // namespace

BatchNorm::BatchNorm(Kind kind, int64_t channels,
                     const nn::BatchNormOptions& options)
    : kind_(kind), channels_(channels), options_(options) {
  if (channels < 1 || !(options.eps >= 0)) {
    fail(kind.name,
         ": channels must be positive and eps not negative, but they are ",
         channels, " and ", options.eps);
  }
  const auto filled = [&](bool wanted, double value) {
    return wanted ? full({channels}, value) : Tensor();
  };
  const bool tracks = options.track_running_stats;
  add_parameter("weight", &BatchNorm::weight, filled(options.affine, 1));
  add_parameter("bias", &BatchNorm::bias, filled(options.affine, 0));
  add_buffer("running_mean", &BatchNorm::running_mean, filled(tracks, 0));
  add_buffer("running_var", &BatchNorm::running_var, filled(tracks, 1));
  add_buffer("num_batches_tracked", &BatchNorm::num_batches_tracked,
             tracks ? zeros({}, {DType::kInt64}) : Tensor());
  set_extra_repr(concat(channels, ", eps=", options.eps, ", momentum=",
                        options.momentum, ", affine=", printed(options.affine),
                        ", track_running_stats=", printed(tracks)));
}

Tensor BatchNorm::forward(const Tensor& input) const {
  const Shape& shape = array_of(input, kind_.name).shape();
  if (input.dim() < kind_.min_rank || input.dim() > kind_.max_rank ||
      shape[1] != channels_ || !is_floating(input.dtype())) {
    fail(kind_.name, ": input must be floating-point ", kind_.expected_shape,
         " with C = ", channels_, ", but is ", input.dtype(), " ", shape);
  }
  const bool tracks = options_.track_running_stats;
  Tensor result =
      normalize_batch(kind_.name, input,
                      tracks ? Moments{running_mean, running_var} : Moments{},
                      {weight, bias, is_training() || !tracks,
                       options_.momentum, options_.eps});
  if (tracks && is_training()) {
    num_batches_tracked.add_(1);
  }
  return result;
}

}  // namespace tandem::internal

namespace tandem::nn {

Tensor batch_norm(const Tensor& input, const Tensor& running_mean,
                  const Tensor& running_var,
                  const BatchNormCallOptions& options) {
  using internal::fail;
  const Shape& shape = internal::array_of(input, "batch_norm").shape();
  if (shape.size() < 2 || !internal::is_floating(input.dtype()) ||
      !(options.eps >= 0)) {
    fail(
        "batch_norm: needs floating-point [N, C, ...] and an eps that is not "
        "negative, but got ",
        input.dtype(), " ", shape, " and ", options.eps);
  }
  for (const Tensor& given :
       {running_mean, running_var, options.weight, options.bias}) {
    if (given.defined() && given.shape() != Shape{shape[1]}) {
      fail("batch_norm: statistics, weight and bias must be [", shape[1],
           "] for input ", shape, ", but one is ", given.shape());
    }
  }
  if (running_mean.defined() != running_var.defined() ||
      !(options.training || running_mean.defined())) {
    fail("batch_norm: needs both running statistics, or in training neither");
  }
  return internal::normalize_batch("batch_norm", input,
                                   {running_mean, running_var}, options);
}

BatchNorm1d::BatchNorm1d(int64_t channels, const BatchNormOptions& options)
    : BatchNorm({"BatchNorm1d", "[N, C] or [N, C, L]", 2, 3}, channels,
                options) {
  set_constructor<BatchNorm1d>(channels, options);
}

BatchNorm2d::BatchNorm2d(int64_t channels, const BatchNormOptions& options)
    : BatchNorm({"BatchNorm2d", "[N, C, H, W]", 4, 4}, channels, options) {
  set_constructor<BatchNorm2d>(channels, options);
}

BatchNorm3d::BatchNorm3d(int64_t channels, const BatchNormOptions& options)
    : BatchNorm({"BatchNorm3d", "[N, C, D, H, W]", 5, 5}, channels, options) {
  set_constructor<BatchNorm3d>(channels, options);
}

}  // namespace tandem::nn
