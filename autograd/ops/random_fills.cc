// bernoulli, and the methods that fill a tensor with random numbers.
#include "autograd/ops/common.h"

namespace tandem {

Tensor Tensor::uniform_(double low, double high) const {
  if (!(low <= high)) {
    fail("uniform_: low ", low, " must not be above high ", high);
  }
  return copy_(rand_like(*this) * (high - low) + low);
}

Tensor Tensor::normal_(double mean, double std) const {
  if (!(std >= 0)) {
    fail("normal_: std must not be negative, but is ", std);
  }
  return copy_(randn_like(*this) * std + mean);
}

Tensor Tensor::log_normal_(double mean, double std) const {
  if (!(std > 0)) {
    fail("log_normal_: std must be positive, but is ", std);
  }
  return copy_((randn_like(*this) * std + mean).exp());
}

Tensor Tensor::bernoulli_(const TensorOrScalar& p) const {
  check_defined("bernoulli_", *this);
  const Tensor chances =
      p.is_tensor() ? p.tensor() : tensor(p.scalar().to<double>());
  check_floating("bernoulli", chances);
  check_probabilities("bernoulli: probability", chances);
  return copy_(rand_like(*this, {.dtype = widened(chances.dtype())}) < p);
}

Tensor bernoulli(const Tensor& probabilities) {
  check_defined("bernoulli", probabilities);
  return attach_function("bernoulli", {track(probabilities)},
                         empty_like(probabilities).bernoulli_(probabilities),
                         [](const FunctionContext& context) -> TensorList {
                           return {zeros_like(context.grad())};
                         });
}

}  // namespace tandem
