#include "nn/batch_norm.h"

#include <algorithm>

#include "autograd/factories.h"
#include "autograd/function.h"
#include "autograd/grad_mode.h"
#include "autograd/op_tools.h"
#include "autograd/ops.h"
#include "autograd/precision.h"
#include "compiler/fusion.h"

namespace tandem::nn {
namespace {

// Reduces [N, C, ...] to [C], and reshapes [C] to broadcast against it.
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
Moments moments_in_float64(const Tensor& x, const Channels& per) {
  const Tensor wide = widened(x).to(DType::kFloat64);
  const Tensor sum = per.sum(wide), squares = per.sum(wide.square());
  const Tensor mean = per.average(sum);
  const Tensor variance = (per.average(squares) - mean.square()).relu();
  return {mean.to(DType::kFloat32), variance.to(DType::kFloat32)};
}

// The same without float64, which is slow on a GPU. The terms do not cancel if
// they are taken about a point near the mean, and a sample gives one: whatever
// the data, the mean of one kth of it is within sqrt(k) deviations.
Moments moments_about_a_sample(const Tensor& x, const Channels& per) {
  constexpr int64_t kParts = 32;
  const Tensor sample = x.narrow(0, 0, (x.size(0) + kParts - 1) / kParts);
  const Tensor guess =  // One kernel, since it divides first.
      per.sum(Channels(sample.shape()).average(widened(sample)));
  const Tensor shifted = x - per(guess);
  const Tensor sum = per.sum(shifted), squares = per.sum(shifted.square());
  const Tensor offset = per.average(sum);
  return {guess + offset, (per.average(squares) - offset.square()).relu()};
}

Moments moments_of(const Tensor& x, const Channels& per) {
  if (x.dtype() == DType::kFloat64) {
    return moments_in_two_passes(x, per);
  }
  Moments moments;
  fused([&] {
    moments = x.device().is_cpu() ? moments_in_float64(x, per)
                                  : moments_about_a_sample(x, per);
  });
  return moments;
}

// The moments are float32 even for a half type, which is only rounded at the
// end.
Tensor normalize_with(const Tensor& x, const Moments& moments,
                      const Tensor& weight, const Tensor& bias, double eps) {
  const Channels per(x.shape());
  const Tensor scale = (widened(moments.variance) + eps).rsqrt();
  const Tensor centered = x - per(widened(moments.mean));
  Tensor y = centered * per(weight.defined() ? scale * weight : scale);
  y = bias.defined() ? y + per(bias) : y;
  return is_half(x) ? y.to(x.dtype()) : y;
}

// The gradient through the batch's moments, in closed form: two passes over the
// data, where the chain rule op by op takes twice that.
TensorList batch_norm_backward(const FunctionContext& context) {
  const Tensor g = widened(context.grad());
  const Tensor x = context.saved(0), weight = context.saved(1);
  const Channels per(x.shape());
  // The saved moments have no history, which a second derivative would need.
  const Moments moments = is_grad_enabled()
                              ? moments_in_two_passes(widened(x), per)
                              : Moments{context.saved(2), context.saved(3)};
  const Tensor scale = (moments.variance + context.scalar(0)).rsqrt();
  const Tensor centered = x - per(moments.mean);
  const Tensor bias_grad = per.sum(g);
  const Tensor weight_grad = per.sum(g * centered) * scale;
  Tensor x_grad;
  if (context.needs_input_grad(0)) {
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

Tensor normalize_batch(const Tensor& input, const Moments& running,
                       const BatchNormCallOptions& options) {
  const Channels per(input.shape());
  const auto count = static_cast<double>(per.count());
  const Moments batch = moments_of(input.detach(), per);
  if (running.mean.defined() && count > 0) {
    const NoGradGuard no_grad;
    move_towards(running.mean, batch.mean, options.momentum);
    move_towards(running.variance, batch.variance * (count / (count - 1)),
                 options.momentum);
  }
  const auto forward = [&](FunctionContext& context) {
    context.save_for_backward(
        {input, options.weight, batch.mean, batch.variance});
    context.save_scalars({options.eps});
    return normalize_with(input, batch, options.weight, options.bias,
                          options.eps);
  };
  return custom_function("batch_norm", {input, options.weight, options.bias},
                         forward, batch_norm_backward, {.pure = true});
}

}  // namespace

Tensor batch_norm(const Tensor& input, const Tensor& running_mean,
                  const Tensor& running_var,
                  const BatchNormCallOptions& options) {
  const auto& [weight, bias, training, momentum, eps] = options;
  const Shape& shape = shape_of("batch_norm", input);
  if (shape.size() < 2 || !is_floating(input.dtype()) || !(eps >= 0)) {
    fail(
        "batch_norm: needs floating-point [N, C, ...] and an eps that is not "
        "negative, but got ",
        input.dtype(), " ", shape, " and ", eps);
  }
  for (const Tensor* given : {&running_mean, &running_var, &weight, &bias}) {
    if (given->defined() && given->shape() != Shape{shape[1]}) {
      fail("batch_norm: statistics, weight and bias must be [", shape[1],
           "] for input ", shape, ", but one is ", given->shape());
    }
  }
  if (running_mean.defined() != running_var.defined() ||
      !(training || running_mean.defined())) {
    fail("batch_norm: needs both running statistics, or in training neither");
  }
  if (training && Channels(shape).count() == 1) {
    fail(
        "batch_norm: training needs more than one value for each channel, but "
        "input is ",
        shape);
  }
  const Moments running{running_mean, running_var};
  return in_one_pass(input, [&] {
    return options.training ? normalize_batch(input, running, options)
                            : normalize_with(input, running, options.weight,
                                             options.bias, options.eps);
  });
}

NormBase::NormBase(const char* name, int64_t channels,
                   const BatchNormOptions& options)
    : name_(name), channels_(channels), options_(options) {
  const auto [eps, momentum, affine, tracks, device, dtype] = options;
  if (channels < 1 || !(eps >= 0)) {
    fail(name,
         ": channels must be positive and eps not negative, but they are ",
         channels, " and ", eps);
  }
  const auto filled = [&](bool wanted, double value) {
    return wanted ? full({channels}, value, {options.dtype, options.device})
                  : Tensor();
  };
  add_parameter("weight", &NormBase::weight, filled(affine, 1));
  add_parameter("bias", &NormBase::bias, filled(affine, 0));
  add_buffer("running_mean", &NormBase::running_mean, filled(tracks, 0));
  add_buffer("running_var", &NormBase::running_var, filled(tracks, 1));
  add_buffer("num_batches_tracked", &NormBase::num_batches_tracked,
             tracks ? zeros({}, {DType::kInt64, device}) : Tensor());
  set_extra_repr(channels, ", eps=", eps, ", momentum=", momentum,
                 ", affine=", affine, ", track_running_stats=", tracks);
}

Tensor BatchNorm::forward(const Tensor& input) const {
  constexpr const char* kShapes[] = {"[N, C] or [N, C, L]", "[N, C, H, W]",
                                     "[N, C, D, H, W]"};
  const Shape& shape = shape_of(name_, input);
  if (std::max<int64_t>(input.dim() - 2, 1) != dims_ || shape.size() < 2 ||
      shape[1] != channels_ || !is_floating(input.dtype())) {
    fail(name_, ": input must be floating-point ", kShapes[dims_ - 1],
         " with C = ", channels_, ", but is ", input.dtype(), " ", shape);
  }
  const bool tracks = options_.track_running_stats;
  Tensor result = batch_norm(input, running_mean, running_var,
                             {weight, bias, is_training() || !tracks,
                              options_.momentum, options_.eps});
  if (tracks && is_training()) {
    num_batches_tracked.add_(1);
  }
  return result;
}

BatchNorm1d::BatchNorm1d(int64_t channels, const BatchNormOptions& options)
    : BatchNorm("BatchNorm1d", 1, channels, options) {
  set_constructor<BatchNorm1d>(channels, options);
}

BatchNorm2d::BatchNorm2d(int64_t channels, const BatchNormOptions& options)
    : BatchNorm("BatchNorm2d", 2, channels, options) {
  set_constructor<BatchNorm2d>(channels, options);
}

BatchNorm3d::BatchNorm3d(int64_t channels, const BatchNormOptions& options)
    : BatchNorm("BatchNorm3d", 3, channels, options) {
  set_constructor<BatchNorm3d>(channels, options);
}

}  // namespace tandem::nn
