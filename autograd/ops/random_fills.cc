// bernoulli, and the methods that fill a tensor with random numbers.
#include "autograd/factories.h"
#include "autograd/ops.h"
#include "autograd/ops/checks.h"
#include "autograd/tape/rule_node.h"
#include "tensor/fail.h"

namespace tandem {

using internal::fail;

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
  internal::impl(*this, "bernoulli_");
  const Tensor chances =
      p.is_tensor() ? p.tensor() : tensor(p.scalar().to<double>());
  internal::check_floating("bernoulli", chances);
  internal::check_probabilities("bernoulli: probability", chances);
  return copy_(rand_like(*this, {.dtype = internal::widened(chances.dtype())}) <
               p);
}

Tensor bernoulli(const Tensor& probabilities) {
  internal::impl(probabilities, "bernoulli");
  return internal::with_rule(
      "bernoulli", {internal::track(probabilities)},
      empty_like(probabilities).bernoulli_(probabilities),
      [](const Tensor& g, size_t) { return zeros_like(g); });
}

}  // namespace tandem
