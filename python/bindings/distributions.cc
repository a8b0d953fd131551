// Distributions, and the special functions and linear algebra behind them.
#include <set>

#include "autograd/op_tools.h"
#include "nn/distributions/by_name.h"
#include "nn/distributions/mixture.h"
#include "nn/math/linalg.h"
#include "nn/math/special.h"
#include "python/bindings/table.h"

namespace tandem::python {
namespace {

using namespace internal;  // NOLINT(google-build-using-namespace)

// Programs catch NotImplementedError to fall back on an estimate.
template <auto kFunction, class... A>
Tensor closed_form(const Described& described, const A&... rest) try {
  return kFunction(described, rest...);
} catch (const distributions::NoFormulaError& error) {
  raise(PyExc_NotImplementedError, error.what());
}

const Rows kDistributions(kPrivate, [](Table& t) {
  t("_ask_distribution(described, method, value=None, is_new=False)",
    closed_form<ask_distribution, std::string, std::optional<Tensor>, bool>);
  t("_kl_divergence(p, q)", closed_form<divergence_of, Described>);
  t("_sample_distribution(described, shape, tracks)", sample_distribution);
  t("_broadcast_all(values)", broadcast_all);
  t("_transform(kind, method, x, loc, scale)", ask_transform);
  t("_mixture_batch(of_probs, of_components)", mixture_batch);
  t("_mixture_log_prob(logits, log_probs)", mixture_log_prob);
  t("_mixture_mean(probs, means, dims)", mixture_mean);
  t("_mixture_variance(probs, means, variances, dims)", mixture_variance);
  t("_mixture_sample(probs, samples, dims)", mixture_sample);
  t("_check_all(problem, condition)", [](const std::string& problem, T holds) {
    static auto& kept = *new std::set<std::string>;  // Plans point to the text.
    check_all(kept.insert(problem).first->c_str(), holds);
  });
});

const Rows kGammaAndDeterminants(kBoth, [](Table& t) {
  t.with_in_place("lgamma(input)", lgamma);
  t.with_in_place("digamma(input)", digamma);
  t("det(input)", linalg::det);
  t("logdet(input)", linalg::logdet);
});

const Rows kFactorsAndSolutions(kFunction, [](Table& t) {
  t("special_gammaln(input)", lgamma);
  t("special_digamma(input)", digamma);
  t("linalg_det(A)", linalg::det);
  t("linalg_solve(A, B)", linalg::solve);
  t("linalg_slogdet(A)", [](T a) {
    const auto [sign, logabsdet] = linalg::slogdet(a);
    return std::pair(sign, logabsdet);
  });
  t("linalg_cholesky(A, *, upper=False)",
    [](T a, bool upper) { return linalg::cholesky(a, {upper}); });
  t("linalg_solve_triangular(A, B, *, upper, left=True, unitriangular=False)",
    [](T a, T b, bool upper, bool left, bool unit) {
      return linalg::solve_triangular(a, b, {upper, left, unit});
    });
});

}  // namespace
}  // namespace tandem::python
