#include "nn/dropout.h"

#include "autograd/factories.h"
#include "autograd/op_tools.h"
#include "autograd/ops.h"
#include "autograd/precision.h"

namespace tandem::nn {
namespace {

double checked_probability(double p) {
  if (!(p >= 0 && p <= 1)) {
    fail("dropout: p must be between 0 and 1, but is ", p);
  }
  return p;
}

// Draws in a half type would be too coarse to give the probability `p`.
TensorOptions for_draws(const Tensor& input) {
  return {widened(input.dtype()), input.device()};
}

template <class Draw>
Tensor drop(const Tensor& input, double p, Draw draw) {
  return in_one_pass(input, [&] {
    return input * (draw() >= p) * (p < 1 ? 1 / (1 - p) : 0.0);
  });
}

// `channel_dim` and the dimensions before it have draws of their own.
Tensor drop_channels(const Tensor& input, int64_t channel_dim, double p,
                     bool training) {
  Shape shape = input.shape();
  std::fill(shape.begin() + channel_dim + 1, shape.end(), 1);
  return checked_probability(p) > 0 && training
             ? drop(input, p, [&] { return rand(shape, for_draws(input)); })
             : input;
}

// Where the channels are, in an input with `dims` spatial dimensions.
int64_t channel_dim(const char* op, const Tensor& input, int64_t dims) {
  const int64_t dim = check_defined(op, input).dim() - dims - 1;
  if (dim != 0 && dim != 1) {
    fail(op, ": input must have ", dims + 1, " or ", dims + 2,
         " dimensions, but is ", input.shape());
  }
  return dim;
}

}  // namespace

Tensor dropout(const Tensor& input, double p, bool training) {
  check_defined("dropout", input);
  return checked_probability(p) > 0 && training
             ? drop(input, p,
                    [&] { return rand_like(input, for_draws(input)); })
             : input;
}

Tensor dropout2d(const Tensor& input, double p, bool training) {
  const Shape shape = shape_of("dropout2d", input);
  if (shape.size() < 2) {
    fail("dropout2d: input must be [N, C, ...], but is ", shape);
  }
  if (shape.size() != 4) {
    warn("dropout2d: rank", concat("dropout2d: input ", shape,
                                   " is not [N, C, H, W]; dimension 1 is "
                                   "taken for the channels"));
  }
  return drop_channels(input, 1, p, training);
}

Tensor dropout1d(const Tensor& input, double p, bool training) {
  return drop_channels(input, channel_dim("dropout1d", input, 1), p, training);
}

Tensor dropout3d(const Tensor& input, double p, bool training) {
  return drop_channels(input, channel_dim("dropout3d", input, 3), p, training);
}

Dropout::Dropout(double p) : p_(checked_probability(p)) {
  set_constructor<Dropout>(p);
  set_extra_repr("p=", p);
}

Dropout2d::Dropout2d(double p) : p_(checked_probability(p)) {
  set_constructor<Dropout2d>(p);
  set_extra_repr("p=", p);
}

}  // namespace tandem::nn
