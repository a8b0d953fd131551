// The Kullback-Leibler divergences that have a closed form.
#include <cmath>
#include <numbers>

#include "autograd/ops.h"
#include "nn/activations.h"
#include "nn/distributions/continuous.h"
#include "nn/distributions/discrete.h"
#include "nn/distributions/gamma.h"
#include "nn/distributions/independent.h"
#include "nn/distributions/location_scale.h"
#include "nn/distributions/multivariate_normal.h"
#include "nn/distributions/parameters.h"
#include "nn/math/linalg.h"
#include "nn/math/special.h"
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

Tensor divergence(const LogNormal& p, const LogNormal& q) {
  return divergence(p.base_dist(), q.base_dist());
}

Tensor divergence(const OneHotCategorical& p, const OneHotCategorical& q) {
  return divergence(p.as_categorical(), q.as_categorical());
}

Tensor divergence(const Exponential& p, const Exponential& q) {
  const Tensor ratio = q.rate() / p.rate();
  return ratio - 1 - ratio.log();
}

Tensor divergence(const Gamma& p, const Gamma& q) {
  const Tensor &a = p.concentration(), &b = q.concentration();
  const Tensor ratio = q.rate() / p.rate();
  return (a - b) * digamma(a) + lgamma(b) - lgamma(a) + a * (ratio - 1) -
         b * ratio.log();
}

Tensor divergence(const Dirichlet& p, const Dirichlet& q) {
  return ((p.concentration() - q.concentration()) * p.mean_log()).sum(-1) +
         q.log_normalizer() - p.log_normalizer();
}

Tensor divergence(const Beta& p, const Beta& q) {
  return divergence(p.as_dirichlet(), q.as_dirichlet());
}

Tensor divergence(const Laplace& p, const Laplace& q) {
  const Tensor ratio = p.scale() / q.scale(), gap = (p.loc() - q.loc()).abs();
  return ratio * (-gap / p.scale()).exp() + gap / q.scale() - ratio.log() - 1;
}

Tensor divergence(const Gumbel& p, const Gumbel& q) {
  const Tensor ratio = p.scale() / q.scale(),
               shift = (p.loc() - q.loc()) / q.scale();
  return (lgamma(ratio + 1) - shift).exp() + shift +
         (ratio - 1) * std::numbers::egamma - ratio.log() - 1;
}

Tensor divergence(const Cauchy& p, const Cauchy& q) {
  const Tensor reach =
      (p.scale() + q.scale()).square() + (p.loc() - q.loc()).square();
  return (reach / (4 * p.scale() * q.scale())).log();
}

Tensor divergence(const MultivariateNormal& p, const MultivariateNormal& q) {
  const auto in_units_of_q = [&](const Tensor& columns) {
    return linalg::solve_triangular(q.unbroadcast_scale_tril(), columns)
        .square()
        .sum({-2, -1});
  };
  const Tensor spread = in_units_of_q(p.unbroadcast_scale_tril()) +
                        in_units_of_q((p.loc() - q.loc()).unsqueeze(-1));
  return q.entropy() - p.entropy() + 0.5 * (spread - p.loc().size(-1));
}

// The mean of a Normal's log_prob needs only the first two moments.
Tensor divergence(const Distribution& p, const Normal& q) {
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
       {if_they_are<Normal>,          if_they_are<Categorical>,
        if_they_are<Bernoulli>,       if_they_are<Uniform>,
        if_they_are<TanhNormal>,      if_they_are<Independent>,
        if_they_are<LogNormal>,       if_they_are<OneHotCategorical>,
        if_they_are<Exponential>,     if_they_are<Gamma>,
        if_they_are<Dirichlet>,       if_they_are<Beta>,
        if_they_are<Laplace>,         if_they_are<Gumbel>,
        if_they_are<Cauchy>,          if_they_are<MultivariateNormal>,
        if_they_are<Uniform, Normal>, if_they_are<Exponential, Normal>,
        if_they_are<Gamma, Normal>,   if_they_are<Beta, Normal>,
        if_they_are<Laplace, Normal>, if_they_are<Gumbel, Normal>,
        if_they_are<Normal, Uniform>}) {
    if (Tensor result = formula(p, q); result.defined()) {
      return result;
    }
  }
  internal::fail_as<NoFormulaError>(
      "kl_divergence: there is no formula for ", p.name(), " and ", q.name(),
      "; estimate it as the mean of p.log_prob(x) - q.log_prob(x) over "
      "samples x of p");
}

}  // namespace tandem::distributions
