#include "nn/normalization.h"

#include <algorithm>
#include <cfloat>

#include "autograd/factories.h"
#include "autograd/grad_mode.h"
#include "autograd/ops.h"
#include "autograd/ops/closed_form.h"
#include "autograd/ops/precision.h"
#include "autograd/ops/shape/views.h"
#include "autograd/tape/tensor_impl.h"
#include "nn/repr.h"
#include "tensor/fail.h"
#include "tensor/warnings.h"

namespace tandem::nn {
namespace {

using internal::array_of;
using internal::concat;
using internal::fail;
using internal::printed;
using internal::reads_result;

// The dimensions of `x` from `first` on.
Dims dims_from(int64_t first, const Tensor& x) {
  Dims dims;
  for (int64_t d = first; d < x.dim(); ++d) {
    dims.push_back(d);
  }
  return dims;
}

Tensor inverse_deviation(const Tensor& centered, const Dims& dims, double eps) {
  return (centered.square().mean(dims, true) + eps).rsqrt();
}

struct StandardizeAttributes {
  int64_t first_dim;
  double eps;
};

// Both of its sums come from one pass over the data. Only a second derivative
// brings a gradient for the centered input.
internal::TensorList standardize_gradient(const internal::JointTerms& t) {
  const auto [first_dim, eps] = t.attributes.as<StandardizeAttributes>();
  const Tensor& centered = t.outputs[1];
  const Dims dims = dims_from(first_dim, centered);
  Tensor gradient;
  if (const Tensor& g = t.g[0]; g.defined()) {
    // A second derivative reaches the scale through the centered input.
    const Tensor scale = is_grad_enabled()
                             ? inverse_deviation(centered, dims, eps)
                             : t.outputs[2];
    const Tensor offset = g.mean(dims, true);
    const Tensor slope = (g * centered).mean(dims, true) * scale * -scale;
    gradient = (centered * slope + g - offset) * scale;
  }
  if (const Tensor& g = t.g[1]; g.defined()) {
    const Tensor through = g - g.mean(dims, true);
    gradient = gradient.defined() ? gradient + through : through;
  }
  return {gradient};
}

// Over the dimensions from `first_dim` on. It saves neither `x` nor the result,
// so the caller may write to both.
Tensor standardize(const char* op, const Tensor& x, int64_t first_dim,
                   double eps) {
  return internal::with_closed_form(
      op, {x}, {reads_result(1) | reads_result(2), standardize_gradient},
      internal::Attributes::of(StandardizeAttributes{first_dim, eps}),
      [&]() -> internal::TensorList {
        const Dims dims = dims_from(first_dim, x);
        const Tensor centered = x - x.mean(dims, true);
        const Tensor scale = inverse_deviation(centered, dims, eps);
        return {centered * scale, centered, scale};
      })[0];
}

// `weight` and `bias` must have `shape`, and meet `x` in the shape `along`.
Tensor affine(const char* op, Tensor x, const Tensor& weight,
              const Tensor& bias, const Shape& shape, const Shape& along) {
  for (const Tensor& given : {weight, bias}) {
    if (given.defined() && given.shape() != shape) {
      fail(op, ": weight and bias must be ", shape, " for input ", x.shape(),
           ", but one is ", given.shape());
    }
  }
  x = weight.defined() ? x * weight.reshape(along) : x;
  return bias.defined() ? x + bias.reshape(along) : x;
}

void check_eps(const char* op, double eps) {
  if (!(eps >= 0)) {
    fail(op, ": eps must not be negative, but is ", eps);
  }
}

// The first of the last dimensions, which must have `shape`.
int64_t first_normalized(const char* op, const Tensor& input,
                         const Dims& shape) {
  const Shape& all = array_of(input, op).shape();
  if (shape.empty() || shape.size() > all.size() ||
      !std::equal(shape.begin(), shape.end(), all.end() - shape.size()) ||
      !internal::is_floating(input.dtype())) {
    fail(op, ": input must be floating-point and end in the shape ", shape,
         ", but is ", input.dtype(), " ", all);
  }
  return input.dim() - std::ssize(shape);
}

Tensor filled_if(bool wanted, const Shape& shape, double value) {
  return wanted ? full(shape, value) : Tensor();
}

}  // namespace

Tensor layer_norm(const Tensor& input, const Dims& shape, const Tensor& weight,
                  const Tensor& bias, double eps) {
  if (internal::is_half(input)) {
    return internal::rounded(
        layer_norm(internal::widened(input), shape, weight, bias, eps),
        input.dtype());
  }
  const int64_t first_dim = first_normalized("layer_norm", input, shape);
  check_eps("layer_norm", eps);
  return internal::shown_contiguous(
      affine("layer_norm", standardize("layer_norm", input, first_dim, eps),
             weight, bias, shape, shape));
}

Tensor rms_norm(const Tensor& input, const Dims& shape, const Tensor& weight,
                std::optional<double> eps) {
  if (internal::is_half(input)) {
    return internal::rounded(
        rms_norm(internal::widened(input), shape, weight, eps), input.dtype());
  }
  const Dims dims =
      dims_from(first_normalized("rms_norm", input, shape), input);
  const double least = eps.value_or(
      input.dtype() == DType::kFloat64 ? DBL_EPSILON : FLT_EPSILON);
  check_eps("rms_norm", least);
  return affine("rms_norm", input * inverse_deviation(input, dims, least),
                weight, {}, shape, shape);
}

Tensor group_norm(const Tensor& input, int64_t groups, const Tensor& weight,
                  const Tensor& bias, double eps) {
  if (internal::is_half(input)) {
    return internal::rounded(
        group_norm(internal::widened(input), groups, weight, bias, eps),
        input.dtype());
  }
  const Shape& shape = array_of(input, "group_norm").shape();
  if (shape.size() < 2 || groups < 1 || shape[1] % groups != 0 ||
      !internal::is_floating(input.dtype())) {
    fail("group_norm: input must be floating-point [N, C, ...] with C a ",
         "multiple of ", groups, ", but is ", input.dtype(), " ", shape);
  }
  if (internal::numel({shape.begin() + 1, shape.end()}) == 0 ||
      input.numel() == groups) {
    fail("group_norm: input ", shape, " has too few values for ", groups,
         " groups; only the batch may be empty");
  }
  check_eps("group_norm", eps);
  const Tensor grouped = input.unflatten(1, {groups, shape[1] / groups});
  Shape along = Shape::filled(shape.size(), 1);
  along[1] = shape[1];
  const Tensor result = affine(
      "group_norm", standardize("group_norm", grouped, 2, eps).reshape(shape),
      weight, bias, {shape[1]}, along);
  // As in PyTorch, only a channels-last image keeps its strides.
  return shape.size() >= 4 && input.strides()[1] == 1
             ? result
             : internal::shown_contiguous(result);
}

Tensor normalize(const Tensor& input, const NormalizeOptions& options) {
  if (internal::is_half(input)) {
    return internal::rounded(normalize(internal::widened(input), options),
                             input.dtype());
  }
  const auto [p, dim, eps] = options;
  return input / input.norm(p, dim, true).clamp(eps);
}

Tensor cosine_similarity(const Tensor& a, const Tensor& b, int64_t dim,
                         CosineSimilarityOptions options) {
  constexpr const char* kName = "cosine_similarity";
  const Shape shape = internal::broadcast_shapes(
      kName, array_of(a, kName).shape(), array_of(b, kName).shape());
  check_eps(kName, options.eps);
  if (internal::is_half(a) || internal::is_half(b)) {
    return internal::rounded(
        cosine_similarity(internal::widened(a), internal::widened(b), dim,
                          options),
        internal::promote(a.dtype(), b.dtype()));
  }
  const NormalizeOptions unit{.dim = dim, .eps = options.eps};
  const Tensor left = normalize(a.expand(shape), unit);
  return (left * normalize(b.expand(shape), unit)).sum(dim);
}

LayerNorm::LayerNorm(const Dims& shape, const LayerNormOptions& options)
    : shape_(shape), eps_(options.eps) {
  internal::check_shape("LayerNorm", shape);
  const bool is_affine = options.elementwise_affine;
  add_parameter("weight", &LayerNorm::weight, filled_if(is_affine, shape, 1));
  add_parameter("bias", &LayerNorm::bias,
                filled_if(is_affine && options.bias, shape, 0));
  set_constructor<LayerNorm>(shape, options);
  set_extra_repr(concat(printed(shape), ", eps=", eps_,
                        ", elementwise_affine=", printed(is_affine)));
}

RMSNorm::RMSNorm(const Dims& shape, const RMSNormOptions& options)
    : shape_(shape), eps_(options.eps) {
  internal::check_shape("RMSNorm", shape);
  add_parameter("weight", &RMSNorm::weight,
                filled_if(options.elementwise_affine, shape, 1));
  set_constructor<RMSNorm>(shape, options);
  set_extra_repr(
      concat(printed(shape), ", eps=", eps_ ? concat(*eps_) : "None",
             ", elementwise_affine=", printed(options.elementwise_affine)));
}

GroupNorm::GroupNorm(int64_t groups, int64_t channels,
                     const GroupNormOptions& options)
    : groups_(groups), eps_(options.eps) {
  if (groups < 1 || channels < 1 || channels % groups != 0) {
    fail("GroupNorm: ", channels, " channels cannot be split into ", groups,
         " groups");
  }
  add_parameter("weight", &GroupNorm::weight,
                filled_if(options.affine, {channels}, 1));
  add_parameter("bias", &GroupNorm::bias,
                filled_if(options.affine, {channels}, 0));
  set_constructor<GroupNorm>(groups, channels, options);
  set_extra_repr(concat(groups, ", ", channels, ", eps=", eps_,
                        ", affine=", printed(options.affine)));
}

InstanceNorm2d::InstanceNorm2d(int64_t channels,
                               const InstanceNormOptions& options)
    : channels_(channels), options_(options) {
  if (channels < 1) {
    fail("InstanceNorm2d: channels must be positive, but is ", channels);
  }
  check_eps("InstanceNorm2d", options.eps);
  const bool tracks = options.track_running_stats;
  add_parameter("weight", &InstanceNorm2d::weight,
                filled_if(options.affine, {channels}, 1));
  add_parameter("bias", &InstanceNorm2d::bias,
                filled_if(options.affine, {channels}, 0));
  add_buffer("running_mean", &InstanceNorm2d::running_mean,
             filled_if(tracks, {channels}, 0));
  add_buffer("running_var", &InstanceNorm2d::running_var,
             filled_if(tracks, {channels}, 1));
  if (tracks) {  // PyTorch's state has this key too, and never counts with it.
    add_buffer("num_batches_tracked", zeros({}, {DType::kInt64}));
  }
  set_constructor<InstanceNorm2d>(channels, options);
  set_extra_repr(concat(channels, ", eps=", options.eps, ", momentum=",
                        options.momentum, ", affine=", printed(options.affine),
                        ", track_running_stats=", printed(tracks)));
}

Tensor InstanceNorm2d::forward(const Tensor& input) const {
  if (internal::is_half(input)) {
    return InstanceNorm2d::forward(internal::widened(input)).to(input.dtype());
  }
  constexpr const char* kName = "InstanceNorm2d";
  const Shape& shape = array_of(input, kName).shape();
  const bool counts_channels = options_.affine || options_.track_running_stats;
  if (shape.size() < 3 || shape.size() > 4 ||
      (counts_channels && input.size(-3) != channels_) ||
      !internal::is_floating(input.dtype())) {
    fail(kName, ": input must be floating-point [N, C, H, W] or [C, H, W] ",
         "with C = ", channels_, ", but is ", input.dtype(), " ", shape);
  }
  if (input.size(-3) != channels_) {
    internal::warn("InstanceNorm2d: channels",
                   internal::concat(kName, ": input ", shape, " does not have ",
                                    "the layer's ", channels_, " channels"));
  }
  const Shape along{channels_, 1, 1};
  Tensor x;
  if (options_.track_running_stats && !is_training()) {
    x = (input - running_mean.reshape(along)) *
        (running_var.reshape(along) + options_.eps).rsqrt();
  } else {
    if (input.size(-2) * input.size(-1) < 2) {
      fail(kName, ": needs more than one pixel, but input is ", shape);
    }
    x = standardize(kName, input, input.dim() - 2, options_.eps);
    if (options_.track_running_stats && input.numel() > 0) {
      const NoGradGuard no_grad;
      const auto average = [&](const Tensor& moments) {
        return moments.reshape({-1, channels_}).mean(0);
      };
      running_mean.lerp_(average(input.mean({-2, -1})), options_.momentum);
      running_var.lerp_(average(input.var({-2, -1})), options_.momentum);
    }
  }
  return affine(kName, x, weight, bias, {channels_}, along);
}

}  // namespace tandem::nn
