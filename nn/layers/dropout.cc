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

Tensor drop(const Tensor& input, const Tensor& draws, double p) {
  return input * (draws >= p) * (p < 1 ? 1 / (1 - p) : 0.0);
}

}  // namespace

Tensor dropout(const Tensor& input, double p, bool training) {
  check_defined("dropout", input);
  return checked_probability(p) > 0 && training
             ? drop(input, rand_like(input, for_draws(input)), p)
             : input;
}

Tensor dropout2d(const Tensor& input, double p, bool training) {
  Shape shape = shape_of("dropout2d", input);
  if (shape.size() < 2) {
    fail("dropout2d: input must be [N, C, ...], but is ", shape);
  }
  if (shape.size() != 4) {
    warn("dropout2d: rank", concat("dropout2d: input ", shape,
                                   " is not [N, C, H, W]; dimension 1 is "
                                   "taken for the channels"));
  }
  std::fill(shape.begin() + 2, shape.end(), 1);
  return checked_probability(p) > 0 && training
             ? drop(input, rand(shape, for_draws(input)), p)
             : input;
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
