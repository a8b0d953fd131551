// The Kullback-Leibler divergences that have a closed form.
#include <cmath>

#include "autograd/ops.h"
#include "nn/activations.h"
#include "nn/distributions/continuous.h"
#include "nn/distributions/discrete.h"
#include "nn/distributions/independent.h"
#include "nn/distributions/parameters.h"
#include "tensor/fail.h"

namespace tandem::distributions {
namespace {

using internal::fail;

// p log(p / q) for each outcome. One that p rules out adds nothing, and any
// other that q rules out makes the sum infinite. The logarithms are masked
// first, or else 0 times their infinity would put a NaN in the gradient.
Tensor terms(const Tensor& p, const Tensor& log_ratio,
             const Tensor& q_rules_out) {
  const Tensor p_rules_out = p == 0;
  return where(q_rules_out & ~p_rules_out, INFINITY,
               p * log_ratio.masked_fill(p_rules_out | q_rules_out, 0));
}

Tensor divergence(const Categorical& p, const Categorical& q) {
  const Tensor log_p = p.logits(), log_q = q.logits();
  if (log_p.size(-1) != log_q.size(-1)) {
    fail("kl_divergence: p has ", log_p.size(-1), " classes, but q has ",
         log_q.size(-1));
  }
  const Tensor q_rules_out = q.probs() == 0;
  return terms(p.probs(), log_p - log_q, q_rules_out).sum(-1);
}

Tensor divergence(const Bernoulli& p, const Bernoulli& q) {
  const Tensor p_one = p.probs(), q_one = q.probs();
  const Tensor a = p.logits(), b = q.logits();
  return terms(p_one, nn::softplus(-b) - nn::softplus(-a), q_one == 0) +
         terms(1 - p_one, nn::softplus(b) - nn::softplus(a), q_one == 1);
}

Tensor divergence(const Normal& p, const Normal& q) {
  const Tensor ratio = (p.scale() / q.scale()).square();
  const Tensor distance = ((p.loc() - q.loc()) / q.scale()).square();
  return 0.5 * (ratio + distance - 1 - ratio.log());
}

// Mapping both one to one changes no divergence.
Tensor divergence(const TanhNormal& p, const TanhNormal& q) {
  return divergence(p.base_dist(), q.base_dist());
}

Tensor divergence(const Uniform& p, const Uniform& q) {
  const Tensor sticks_out = (p.low() < q.low()) | (p.high() > q.high());
  return where(sticks_out, INFINITY, q.entropy() - p.entropy());
}

Tensor divergence(const Uniform& p, const Normal& q) {
  const Tensor spread = p.variance() + (p.mean() - q.loc()).square();
  return q.entropy() - p.entropy() + 0.5 * (spread / q.variance() - 1);
}

Tensor divergence(const Normal& p, const Uniform& q) {
  return p.loc().new_full(
      *internal::common_shape(p.batch_shape(), q.batch_shape()), INFINITY);
}

Tensor divergence(const Independent& p, const Independent& q) {
  const int64_t dims = p.reinterpreted_batch_ndims();
  if (dims != q.reinterpreted_batch_ndims()) {
    fail("kl_divergence: p's events take ", dims,
         " dimensions from its batch, but q's take ",
         q.reinterpreted_batch_ndims());
  }
  return internal::sum_last(kl_divergence(p.base_dist(), q.base_dist()), dims);
}

// Undefined, unless p is a P and q is a Q.
template <class P, class Q = P>
Tensor if_they_are(const Distribution& p, const Distribution& q) {
  const auto* first = dynamic_cast<const P*>(&p);
  const auto* second = dynamic_cast<const Q*>(&q);
  return first && second ? divergence(*first, *second) : Tensor();
}

}  // namespace

Tensor kl_divergence(const Distribution& p, const Distribution& q) {
  if (!internal::common_shape(p.batch_shape(), q.batch_shape())) {
    fail("kl_divergence: the batch shapes ", p.batch_shape(), " and ",
         q.batch_shape(), " do not broadcast to one");
  }
  for (const auto formula :
       {if_they_are<Normal>, if_they_are<Categorical>, if_they_are<Bernoulli>,
        if_they_are<Uniform>, if_they_are<TanhNormal>, if_they_are<Independent>,
        if_they_are<Uniform, Normal>, if_they_are<Normal, Uniform>}) {
    if (Tensor result = formula(p, q); result.defined()) {
      return result;
    }
  }
  fail("kl_divergence: there is no formula for ", p.name(), " and ", q.name(),
       "; estimate it as the mean of p.log_prob(x) - q.log_prob(x) over "
       "samples x of p");
}

}  // namespace tandem::distributions
