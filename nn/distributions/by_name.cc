#include "nn/distributions/by_name.h"

#include <memory>
#include <ranges>
#include <string_view>
#include <utility>

#include "autograd/factories.h"
#include "nn/distributions/continuous.h"
#include "nn/distributions/discrete.h"
#include "nn/distributions/gamma.h"
#include "nn/distributions/location_scale.h"
#include "nn/distributions/multivariate_normal.h"
#include "nn/distributions/parameters.h"
#include "nn/distributions/transforms.h"
#include "nn/math/special.h"
#include "tensor/fail.h"

namespace tandem::distributions {
namespace {

struct Request {
  const Tensors& parameters;
  bool are_new, checks;
};

using Made = std::unique_ptr<Distribution>;

template <class D>
Made of_one(const Request& r) {
  return std::make_unique<D>(r.parameters[0], DistributionOptions{r.checks});
}

template <class D>
Made of_two(const Request& r) {
  return std::make_unique<D>(r.parameters[0], r.parameters[1],
                             DistributionOptions{r.checks});
}

template <class D, Tensor CategoricalOptions::* kGiven>
Made of_classes(const Request& r) {
  CategoricalOptions options{.validate_args = r.checks,
                             .is_normalized = !r.are_new};
  options.*kGiven = r.parameters[0];
  return std::make_unique<D>(options);
}

template <std::optional<TensorOrScalar> BernoulliOptions::* kGiven>
Made of_coins(const Request& r) {
  BernoulliOptions options{.validate_args = r.checks};
  options.*kGiven = r.parameters[0];
  return std::make_unique<Bernoulli>(options);
}

template <Tensor MultivariateNormalOptions::* kGiven>
Made of_matrices(const Request& r) {
  MultivariateNormalOptions options{.validate_args = r.checks};
  options.*kGiven = r.parameters[1];
  return std::make_unique<MultivariateNormal>(r.parameters[0], options);
}

struct Kind {
  std::string_view name;
  size_t parameters;
  Made (*make)(const Request&);
};

constexpr Kind kKinds[] = {
    {"Normal", 2, of_two<Normal>},
    {"Categorical.logits", 1,
     of_classes<Categorical, &CategoricalOptions::logits>},
    {"Categorical.probs", 1,
     of_classes<Categorical, &CategoricalOptions::probs>},
    {"OneHotCategorical.logits", 1,
     of_classes<OneHotCategorical, &CategoricalOptions::logits>},
    {"OneHotCategorical.probs", 1,
     of_classes<OneHotCategorical, &CategoricalOptions::probs>},
    {"Bernoulli.logits", 1, of_coins<&BernoulliOptions::logits>},
    {"Bernoulli.probs", 1, of_coins<&BernoulliOptions::probs>},
    {"Uniform", 2, of_two<Uniform>},
    {"Beta", 2, of_two<Beta>},
    {"Gamma", 2, of_two<Gamma>},
    {"Dirichlet", 1, of_one<Dirichlet>},
    {"Exponential", 1, of_one<Exponential>},
    {"Laplace", 2, of_two<Laplace>},
    {"Gumbel", 2, of_two<Gumbel>},
    {"Cauchy", 2, of_two<Cauchy>},
    {"LogNormal", 2, of_two<LogNormal>},
    {"MultivariateNormal.scale_tril", 2,
     of_matrices<&MultivariateNormalOptions::scale_tril>},
    {"MultivariateNormal.covariance_matrix", 2,
     of_matrices<&MultivariateNormalOptions::covariance_matrix>},
    {"MultivariateNormal.precision_matrix", 2,
     of_matrices<&MultivariateNormalOptions::precision_matrix>}};

// Undefined unless it is a D.
template <class D>
Tensor probs_or_logits(const Distribution& distribution,
                       std::string_view method) {
  const auto* d = dynamic_cast<const D*>(&distribution);
  return d == nullptr ? Tensor() : method == "probs" ? d->probs() : d->logits();
}

Tensor parameter_named(const Distribution& d, std::string_view name);

// Each value of a discrete distribution, along a dimension before its batch.
Tensor all_values(const Distribution& d) {
  const Tensor probs = parameter_named(d, "probs");
  const TensorOptions like{probs.dtype(), probs.device()};
  Tensor values = dynamic_cast<const Bernoulli*>(&d) != nullptr
                      ? arange(2, like)
                  : d.event_shape().empty()
                      ? arange(probs.size(-1), {.device = like.device})
                      : eye(probs.size(-1), like);
  for (size_t i = 0; i < d.batch_shape().size(); ++i) {
    values = values.unsqueeze(1);
  }
  return values;
}

Tensor parameter_named(const Distribution& d, std::string_view name) {
  if (name == "enumerate_support") {
    return all_values(d);
  }
  if (const auto* normal = dynamic_cast<const MultivariateNormal*>(&d)) {
    return name == "covariance_matrix"  ? normal->covariance_matrix()
           : name == "precision_matrix" ? normal->precision_matrix()
           : name == "scale_tril"       ? normal->scale_tril()
                                        : normal->unbroadcast_scale_tril();
  }
  for (const auto find :
       {probs_or_logits<Categorical>, probs_or_logits<Bernoulli>,
        probs_or_logits<OneHotCategorical>}) {
    if (Tensor found = find(d, name); found.defined()) {
      return found;
    }
  }
  internal::fail(d.name(), " has no ", name);
}

Made rebuilt(const internal::Described& described, bool are_new = false) {
  const auto& [kind, given, validates] = described;
  Tensors parameters = given;
  for (Tensor& x : parameters) {
    x = x.to(internal::real_type_for("a distribution", x));
  }
  for (const auto& [name, count, make] : kKinds) {
    if (name == kind && count == parameters.size()) {
      Made made = make({parameters, are_new, are_new && validates});
      made->set_validate_args(validates);
      return made;
    }
  }
  internal::fail("there is no distribution ", kind, " of ", parameters.size(),
                 " parameters");
}

}  // namespace
}  // namespace tandem::distributions

namespace tandem::internal {

Tensor sample_distribution(const Described& described, const Shape& shape,
                           bool with_gradient) {
  const auto made = distributions::rebuilt(described);
  return with_gradient ? made->rsample(shape) : made->sample(shape);
}

Tensor divergence_of(const Described& p, const Described& q) {
  return kl_divergence(*distributions::rebuilt(p), *distributions::rebuilt(q));
}

Tensor ask_distribution(const Described& described, const std::string& method,
                        const std::optional<Tensor>& value, bool are_new) {
  using distributions::Distribution;
  const auto made = distributions::rebuilt(described, are_new);
  const Distribution& distribution = *made;
  using OfValue = Tensor (Distribution::*)(const Tensor&) const;
  using Property = Tensor (Distribution::*)() const;
  static constexpr std::pair<std::string_view, OfValue> kOfValues[] = {
      {"log_prob", &Distribution::log_prob},
      {"cdf", &Distribution::cdf},
      {"icdf", &Distribution::icdf}};
  static constexpr std::pair<std::string_view, Property> kProperties[] = {
      {"entropy", &Distribution::entropy},
      {"mean", &Distribution::mean},
      {"mode", &Distribution::mode},
      {"variance", &Distribution::variance},
      {"stddev", &Distribution::stddev}};
  for (const auto& [name, call] : kOfValues) {
    if (name == method) {
      return (distribution.*call)(value.value_or(Tensor()));
    }
  }
  for (const auto& [name, call] : kProperties) {
    if (name == method) {
      return (distribution.*call)();
    }
  }
  return method == "check"
             ? Tensor()
             : distributions::parameter_named(distribution, method);
}

Tensor ask_transform(const std::string& kind, const std::string& method,
                     const Tensor& x, const TensorOrScalar& loc,
                     const TensorOrScalar& scale) {
  const auto ask = [&](const distributions::Transform& t) {
    return method == "forward"   ? t(x)
           : method == "inverse" ? t.inverse(x)
                                 : t.log_abs_det_jacobian(x);
  };
  return kind == "Exp"       ? ask(distributions::ExpTransform())
         : kind == "Sigmoid" ? ask(distributions::SigmoidTransform())
         : kind == "Tanh"    ? ask(distributions::TanhTransform())
                             : ask(distributions::AffineTransform(loc, scale));
}

Tensors broadcast_all(const std::vector<TensorOrScalar>& values) {
  TensorOptions like;
  Shape shape;
  for (const TensorOrScalar& value : std::views::reverse(values)) {
    if (const Tensor& x = value.tensor(); value.is_tensor()) {
      like = {is_floating(x.dtype()) ? x.dtype() : like.dtype, x.device()};
      shape = broadcast_shapes("broadcast_all", x.shape(), shape);
    }
  }
  Tensors all;
  for (const TensorOrScalar& value : values) {
    all.push_back(expanded(value.is_tensor()
                               ? value.tensor()
                               : full({}, value.scalar().to<double>(), like),
                           shape));
  }
  return all;
}

}  // namespace tandem::internal
