#include "nn/normalization.h"

#include <algorithm>
#include <cfloat>

#include "autograd/factories.h"
#include "autograd/function.h"
#include "autograd/grad_mode.h"
#include "autograd/op_tools.h"
#include "autograd/ops.h"
#include "autograd/pool.h"
#include "autograd/precision.h"
#include "autograd/resize.h"
#include "nn/layers/standardize.h"

namespace tandem::nn {
namespace {

// A weight or bias of `shape`, reshaped to `along`. It may be undefined.
Tensor spread(const char* op, const Tensor& given, const Tensor& input,
              const Shape& shape, const Shape& along) {
  if (given.defined() && given.shape() != shape) {
    fail(op, ": weight and bias must be ", shape, " for input ", input.shape(),
         ", but one is ", given.shape());
  }
  return given.defined() ? given.reshape(along) : given;
}

// The same for one value for each channel of [N, C, ...].
Tensor by_channels(const char* op, const Tensor& given, const Tensor& input) {
  Shape along = Shape::filled(input.dim(), 1);
  along[1] = input.size(1);
  return spread(op, given, input, {along[1]}, along);
}

void check_eps(const char* op, double eps) {
  if (!(eps >= 0)) {
    fail(op, ": eps must not be negative, but is ", eps);
  }
}

// The first of the last dimensions, which must have `shape`.
int64_t first_normalized(const char* op, const Tensor& input,
                         const Dims& shape) {
  const Shape& all = shape_of(op, input);
  if (shape.empty() || shape.size() > all.size() ||
      !std::equal(shape.begin(), shape.end(), all.end() - shape.size()) ||
      !is_floating(input.dtype())) {
    fail(op, ": input must be floating-point and end in the shape ", shape,
         ", but is ", input.dtype(), " ", all);
  }
  return input.dim() - std::ssize(shape);
}

Tensor filled_if(bool wanted, const Shape& shape, double value,
                 const auto& options) {
  return wanted ? full(shape, value, {options.dtype, options.device})
                : Tensor();
}

}  // namespace

Tensor layer_norm(const Tensor& input, const Dims& shape, const Tensor& weight,
                  const Tensor& bias, double eps) {
  const int64_t first_dim = first_normalized("layer_norm", input, shape);
  check_eps("layer_norm", eps);
  return shown_contiguous(
      standardize_rows("layer_norm", input, first_dim,
                       {spread("layer_norm", weight, input, shape, shape),
                        spread("layer_norm", bias, input, shape, shape), eps}));
}

Tensor rms_norm(const Tensor& input, const Dims& shape, const Tensor& weight,
                std::optional<double> eps) {
  const Dims dims =
      dims_from(first_normalized("rms_norm", input, shape), input);
  const double least = eps.value_or(
      input.dtype() == DType::kFloat64 ? DBL_EPSILON : FLT_EPSILON);
  check_eps("rms_norm", least);
  return in_float32("rms_norm", input, [&](const Tensor& x) {
    const Tensor y = x * (x.square().mean(dims, true) + least).rsqrt();
    return weight.defined() ? y * spread("rms_norm", weight, x, shape, shape)
                            : y;
  });
}

Tensor group_norm(const Tensor& input, int64_t groups, const Tensor& weight,
                  const Tensor& bias, double eps) {
  const Shape& shape = shape_of("group_norm", input);
  if (shape.size() < 2 || groups < 1 || shape[1] % groups != 0 ||
      !is_floating(input.dtype())) {
    fail("group_norm: input must be floating-point [N, C, ...] with C a ",
         "multiple of ", groups, ", but is ", input.dtype(), " ", shape);
  }
  if (numel({shape.begin() + 1, shape.end()}) == 0 || input.numel() == groups) {
    fail("group_norm: input ", shape, " has too few values for ", groups,
         " groups; only the batch may be empty");
  }
  check_eps("group_norm", eps);
  const Tensor result =
      standardize_groups("group_norm", input, groups,
                         {by_channels("group_norm", weight, input),
                          by_channels("group_norm", bias, input), eps});
  // As in PyTorch, only a channels-last image keeps its strides.
  return shape.size() >= 4 && input.strides()[1] == 1
             ? result
             : shown_contiguous(result);
}

Tensor instance_norm(const Tensor& input,
                     const InstanceNormCallOptions& options) {
  constexpr const char* kName = "instance_norm";
  const Tensor &mean = options.running_mean, &variance = options.running_var;
  const Shape& shape = shape_of(kName, input);
  if (shape.size() < 3 || !is_floating(input.dtype())) {
    fail(kName, ": input must be floating-point [N, C, L, ...], but is ",
         input.dtype(), " ", shape);
  }
  check_eps(kName, options.eps);
  const Shape channels{shape[1]};
  const auto fits = [&](const Tensor& x) {
    return x.defined() && x.shape() == channels;
  };
  const bool tracks = mean.defined() || variance.defined();
  if ((tracks || !options.use_input_stats) && !(fits(mean) && fits(variance))) {
    fail(kName, ": running_mean and running_var must both be ", channels,
         " for input ", shape);
  }
  if (options.use_input_stats && numel({shape.begin() + 2, shape.end()}) < 2) {
    fail(kName, ": needs more than one pixel, but input is ", shape);
  }
  const Affine affine{by_channels(kName, options.weight, input),
                      by_channels(kName, options.bias, input), options.eps};
  if (!options.use_input_stats) {
    return in_float32(kName, input, [&](const Tensor& x) {
      Tensor y = (x - by_channels(kName, mean, x)) *
                 (by_channels(kName, variance, x) + options.eps).rsqrt();
      y = affine.weight.defined() ? y * affine.weight : y;
      return affine.bias.defined() ? y + affine.bias : y;
    });
  }
  if (tracks && input.numel() > 0) {
    const NoGradGuard no_grad;
    const Tensor x = widened(input);
    mean.lerp_(x.mean(dims_from(2, x)).mean(0), options.momentum);
    variance.lerp_(x.var(dims_from(2, x)).mean(0), options.momentum);
  }
  return standardize_groups(kName, input, shape[1], affine);
}

Tensor normalize(const Tensor& input, const NormalizeOptions& options) {
  return in_float32("normalize", input, [&](const Tensor& x) {
    return x / x.norm(options.p, options.dim, true).clamp(options.eps);
  });
}

Tensor cosine_similarity(const Tensor& a, const Tensor& b, int64_t dim,
                         CosineSimilarityOptions options) {
  constexpr const char* kName = "cosine_similarity";
  const Shape shape =
      broadcast_shapes(kName, shape_of(kName, a), shape_of(kName, b));
  check_eps(kName, options.eps);
  const NormalizeOptions unit{.dim = dim, .eps = options.eps};
  return in_float32(kName, a, b, [&](const Tensor& x, const Tensor& y) {
    const Tensor left = normalize(x.expand(shape), unit);
    return (left * normalize(y.expand(shape), unit)).sum(dim);
  });
}

Tensor pairwise_distance(const Tensor& a, const Tensor& b,
                         const PairwiseDistanceOptions& options) {
  return in_float32(
      "pairwise_distance", a, b, [&](const Tensor& x, const Tensor& y) {
        return (x - y + options.eps).norm(options.p, -1, options.keepdim);
      });
}

Tensor local_response_norm(const Tensor& input, int64_t size,
                           const LocalResponseNormOptions& options) {
  const Shape& shape = shape_of("local_response_norm", input);
  if (shape.size() < 3 || size < 1) {
    fail(
        "local_response_norm: needs [N, C, L, ...] and a positive size, but "
        "got ",
        shape, " and ", size);
  }
  return in_float32("local_response_norm", input, [&](const Tensor& x) {
    const Tensor squares =
        pad(x.square().flatten(2), {0, 0, size / 2, (size - 1) / 2});
    const Tensor means = avg_pool2d(squares, {size, 1}, {.stride = 1});
    return x /
           (means.reshape(shape) * options.alpha + options.k).pow(options.beta);
  });
}

LayerNorm::LayerNorm(const Dims& shape, const LayerNormOptions& options)
    : shape_(shape), eps_(options.eps) {
  check_shape("LayerNorm", shape);
  const bool is_affine = options.elementwise_affine;
  add_parameter("weight", &LayerNorm::weight,
                filled_if(is_affine, shape, 1, options));
  add_parameter("bias", &LayerNorm::bias,
                filled_if(is_affine && options.bias, shape, 0, options));
  set_constructor<LayerNorm>(shape, options);
  set_extra_repr(shape, ", eps=", eps_, ", elementwise_affine=", is_affine);
}

RMSNorm::RMSNorm(const Dims& shape, const RMSNormOptions& options)
    : shape_(shape), eps_(options.eps) {
  check_shape("RMSNorm", shape);
  add_parameter("weight", &RMSNorm::weight,
                filled_if(options.elementwise_affine, shape, 1, options));
  set_constructor<RMSNorm>(shape, options);
  set_extra_repr(shape, ", eps=", eps_ ? repr(*eps_) : "None",
                 ", elementwise_affine=", options.elementwise_affine);
}

GroupNorm::GroupNorm(int64_t groups, int64_t channels,
                     const GroupNormOptions& options)
    : groups_(groups), eps_(options.eps) {
  if (groups < 1 || channels < 1 || channels % groups != 0) {
    fail("GroupNorm: ", channels, " channels cannot be split into ", groups,
         " groups");
  }
  add_parameter("weight", &GroupNorm::weight,
                filled_if(options.affine, {channels}, 1, options));
  add_parameter("bias", &GroupNorm::bias,
                filled_if(options.affine, {channels}, 0, options));
  set_constructor<GroupNorm>(groups, channels, options);
  set_extra_repr(groups, ", ", channels, ", eps=", eps_,
                 ", affine=", options.affine);
}

InstanceNorm2d::InstanceNorm2d(int64_t channels,
                               const InstanceNormOptions& options)
    : NormBase("InstanceNorm2d", channels,
               {options.eps, options.momentum, options.affine,
                options.track_running_stats, options.device, options.dtype}) {
  set_constructor<InstanceNorm2d>(channels, options);
}

Tensor InstanceNorm2d::forward(const Tensor& input) const {
  const auto [eps, momentum, is_affine, tracks, device, dtype] = options_;
  const Shape& shape = shape_of(name_, input);
  if (shape.size() < 3 || shape.size() > 4 ||
      ((is_affine || tracks) && input.size(-3) != channels_)) {
    fail(name_,
         ": input must be [N, C, H, W] or [C, H, W] with C = ", channels_,
         ", but is ", shape);
  }
  if (input.size(-3) != channels_) {
    warn("InstanceNorm2d: channels",
         concat(name_, ": input ", shape, " does not have the layer's ",
                channels_, " channels"));
  }
  const InstanceNormCallOptions call{
      running_mean, running_var, weight, bias, is_training() || !tracks,
      momentum,     eps};
  return shape.size() == 4 ? instance_norm(input, call)
                           : instance_norm(input.unsqueeze(0), call).squeeze(0);
}

}  // namespace tandem::nn
