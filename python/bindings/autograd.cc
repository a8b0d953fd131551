// Gradients, hooks and custom functions. Other threads run during a backward
// pass.
#include "autograd/grad.h"
#include "autograd/recompute.h"
#include "autograd/tape/tracking.h"
#include "python/bindings/table.h"
#include "tensor/runtime/thread_state.h"

namespace tandem::python {
namespace {

using Gradients = const std::vector<Optional>&;

// As in PyTorch, it watches only backward passes.
constinit thread_local bool detects_anomalies = false;

struct BackwardScope {
  WithoutGil others_may_run;
  internal::ThreadScope<&internal::ThreadState::detecting_anomalies> detection{
      detects_anomalies};
};

Boxed<HookHandle> register_hook(T x, const Object& function) {
  const HookHandle handle =
      x.register_hook([hook = share(function)](T gradient) -> Tensor {
        const WithGil gil;
        return call<Optional>(*hook, gradient);
      });
  const internal::Edge edge = internal::gradient_edge(x);
  edge.node->results[edge.index].hooks->back()->python_object = function.get();
  return box<HookHandle>(handle);
}

// `forward()` returns the outputs and the tensors to save. `backward(saved,
// gradients)` returns a gradient for each input.
Tensors call_function(const std::string& name, const Tensors& inputs,
                      const Object& forward, const Object& backward) {
  const auto saved_count = std::make_shared<size_t>();
  return custom_function(
      name, inputs,
      [&](FunctionContext& context, const Tensors& /*inputs*/) {
        auto [outputs, saved] =
            call<std::tuple<Tensors, std::vector<Optional>>>(forward);
        context.save_for_backward(Tensors(saved.begin(), saved.end()));
        *saved_count = saved.size();
        return std::move(outputs);
      },
      PythonBackward{share(backward), saved_count},
      {.materialize_grads = false});
}

const Rows kGradientProperties(kProperty, [](Table& t) {
  t("requires_grad(self)", &Tensor::requires_grad);
  t("requires_grad(self, value)",
    [](T x, bool value) { x.requires_grad_(value); });
  t("is_leaf(self)", &Tensor::is_leaf);
  t("retains_grad(self)", [](T x) {
    return !x.is_leaf() && internal::retains_grad(internal::impl(x));
  });
  t("grad(self)", [](T x) { return Optional(x.grad()); });
  t("grad(self, value)", [](T x, const Optional& value) { x.set_grad(value); });
});

const Rows kGradientMethods(kMethod, [](Table& t) {
  t("requires_grad_(self, requires_grad=True)", &Tensor::requires_grad_);
  t("retain_grad(self)", &Tensor::retain_grad);
  t("_register_hook(self, hook)", register_hook);
  t("_node_name(self)", [](T x) {
    return x.is_leaf() ? std::nullopt
                       : std::optional<std::string>(
                             internal::impl(x).history.node->name.c_str());
  });
});

const Rows kDetach(kBoth,
                   [](Table& t) { t("detach(input)", &Tensor::detach); });

const Rows kEngine(kPrivate, [](Table& t) {
  t("_backward(tensors, gradients, retain_graph, create_graph, inputs)",
    [](const Tensors& tensors, Gradients seeds, bool retain, bool create,
       const Tensors& inputs) {
      const BackwardScope scope;
      autograd::backward(
          tensors, {{seeds.begin(), seeds.end()}, retain, create, inputs});
    });
  t("_grad(outputs, inputs, gradients, retain_graph, create_graph)",
    [](const Tensors& outputs, const Tensors& inputs, Gradients seeds,
       bool retain, bool create) {
      const BackwardScope scope;
      return grad(outputs, inputs,
                  {{seeds.begin(), seeds.end()}, retain, create});
    });
  t("_swap_anomaly_mode(enabled)",
    [](bool on) { return std::exchange(detects_anomalies, on); });
  t("_remove_hook(handle)",
    [](const Boxed<HookHandle>& handle) { handle->remove(); });
  t("_call_function(name, inputs, forward, backward)", call_function);
  t("_recompute(function)", internal::call_and_forget);
});

}  // namespace

Tensors PythonBackward::operator()(const FunctionContext& context,
                                   const Tensors& gradients) const {
  Tensors saved;
  for (size_t i = 0; i < *saved_count; ++i) {
    saved.push_back(context.saved(i));
  }
  const WithGil gil;
  const auto results = call<std::vector<Optional>>(*function, saved, gradients);
  return {results.begin(), results.end()};
}

}  // namespace tandem::python
