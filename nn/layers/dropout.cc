#include "nn/dropout.h"

#include "autograd/factories.h"
#include "autograd/ops.h"
#include "autograd/tape/tensor_impl.h"
#include "tensor/fail.h"
#include "tensor/warnings.h"

namespace tandem::nn {
namespace {

double checked_probability(double p) {
  if (!(p >= 0 && p <= 1)) {
    internal::fail("dropout: p must be between 0 and 1, but is ", p);
  }
  return p;
}

// A half type has too few values for a chance.
TensorOptions for_draws(const Tensor& input) {
  return {internal::widened(input.dtype()), input.device()};
}

Tensor drop(const Tensor& input, const Tensor& draws, double p) {
  return input * (draws >= p) * (p < 1 ? 1 / (1 - p) : 0.0);
}

}  // namespace

Tensor dropout(const Tensor& input, double p, bool training) {
  internal::impl(input, "dropout");
  return checked_probability(p) > 0 && training
             ? drop(input, rand_like(input, for_draws(input)), p)
             : input;
}

Tensor dropout2d(const Tensor& input, double p, bool training) {
  Shape shape = internal::array_of(input, "dropout2d").shape();
  if (shape.size() < 2) {
    internal::fail("dropout2d: input must be [N, C, ...], but is ", shape);
  }
  if (shape.size() != 4) {
    internal::warn("dropout2d: rank",
                   internal::concat("dropout2d: input ", shape,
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
  set_extra_repr(internal::concat("p=", p));
}

Dropout2d::Dropout2d(double p) : p_(checked_probability(p)) {
  set_constructor<Dropout2d>(p);
  set_extra_repr(internal::concat("p=", p));
}

}  // namespace tandem::nn
