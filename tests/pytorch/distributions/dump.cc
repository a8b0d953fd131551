// Reads parameters and values from one file, and writes to another all that
// each distribution gives for them, with gradients, in both modes.
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "tandem.h"

namespace tandem::distributions {
namespace {

using Pointer = std::shared_ptr<const Distribution>;
using Maker = std::function<Pointer(const Tensor&, const Tensor&)>;

template <class D>
Pointer held(const D& distribution) {
  return std::make_shared<D>(distribution);
}

// `a` is any real, and `b` is in (0, 1). check.py has the same table.
const std::map<std::string, Maker>& makers() {
  using T = const Tensor&;
  static const std::map<std::string, Maker> all{
      {"normal", [](T a, T b) { return held(Normal(a, b)); }},
      {"normal_number", [](T a, T) { return held(Normal(a, 2)); }},
      {"uniform", [](T a, T b) { return held(Uniform(a - b, a + b)); }},
      {"tanh_normal", [](T a, T b) { return held(TanhNormal(a, b)); }},
      {"categorical_logits",
       [](T a, T) { return held(Categorical({.logits = a})); }},
      {"categorical_probs",
       [](T, T b) { return held(Categorical({.probs = b})); }},
      {"categorical_zeros",
       [](T, T b) { return held(Categorical(b * (arange(4) > 0))); }},
      {"bernoulli_logits",
       [](T a, T) { return held(Bernoulli({.logits = a})); }},
      {"bernoulli_probs", [](T, T b) { return held(Bernoulli({.probs = b})); }},
      {"independent_normal",
       [](T a, T b) { return held(Independent(Normal(a, b), 2)); }},
      {"independent_categorical",
       [](T a, T) { return held(Independent(Categorical({.logits = a}), 1)); }},
  };
  return all;
}

StateDict results_of(const std::string& name, const StateDict& given) {
  const Tensor a = given.at("a").detach().requires_grad_();
  const Tensor b = given.at("b").detach().requires_grad_();
  const Tensor &c = given.at("c"), &d = given.at("d");
  const Tensor& value = given.at("value." + name);
  const auto p = [&] { return makers().at(name)(a, b); };
  const std::map<std::string, std::function<Tensor()>> methods{
      {"log_prob", [&] { return p()->log_prob(value); }},
      {"cdf", [&] { return p()->cdf(value); }},
      {"icdf", [&] { return p()->icdf(d); }},
      {"entropy", [&] { return p()->entropy(); }},
      {"perplexity", [&] { return p()->perplexity(); }},
      {"mean", [&] { return p()->mean(); }},
      {"mode", [&] { return p()->mode(); }},
      {"variance", [&] { return p()->variance(); }},
      {"stddev", [&] { return p()->stddev(); }},
      {"kl", [&] { return kl_divergence(*p(), *makers().at(name)(c, d)); }},
      {"kl_to_normal", [&] { return kl_divergence(*p(), Normal(c, d)); }},
  };
  StateDict results{{"sample", p()->sample({4000})}};
  for (const auto& [method, call] : methods) {
    Tensor result;
    try {
      result = results[method] = call();
    } catch (const Error&) {
      continue;  // check.py expects PyTorch to have no formula either.
    }
    if (result.requires_grad()) {
      const Tensors grads = grad({result.square().sum()}, {a, b});
      results[method + ".da"] = grads[0].defined() ? grads[0] : zeros_like(a);
      results[method + ".db"] = grads[1].defined() ? grads[1] : zeros_like(b);
    }
  }
  return results;
}

}  // namespace
}  // namespace tandem::distributions

int main(int, char** argv) {
  using tandem::distributions::makers;
  const tandem::StateDict given = tandem::load_safetensors(argv[1]);
  tandem::StateDict all;
  for (const std::string mode : {"eager/", "compiled/"}) {
    for (const auto& [name, maker] : makers()) {
      auto results_of = tandem::compile(tandem::distributions::results_of,
                                        {.enabled = mode != "eager/"});
      const std::string prefix = mode + name + "/";
      for (const auto& [key, result] : results_of(name, given)) {
        all[prefix + key] = result.detach();
      }
      all[prefix + "breaks"] = tandem::tensor(results_of.stats().graph_breaks);
    }
  }
  tandem::save_safetensors(all, argv[2]);
}
