// The two ways to start a backward pass.
#include "autograd/grad.h"

#include <utility>

#include "autograd/factories.h"
#include "autograd/grad_mode.h"
#include "autograd/tape/accumulation.h"
#include "autograd/tape/engine.h"
#include "autograd/tape/leaf_watcher.h"
#include "autograd/tape/tracking.h"
#include "tensor/fail.h"

namespace tandem {
namespace {

using internal::fail;

internal::Edge required_edge(const char* op, const char* what,
                             const Tensor& tensor) {
  internal::impl(tensor, op);
  internal::Edge edge = internal::gradient_edge(tensor);
  if (!edge) {
    fail(op, ": the ", what, ", ", tensor.dtype(), " ", tensor.shape(),
         ", does not require grad: it is detached, was made under a "
         "NoGradGuard, or depends on nothing that requires grad");
  }
  return edge;
}

internal::Root make_root(const char* op, const Tensor& output,
                         const Tensor& gradient) {
  internal::Edge edge = required_edge(op, "output", output);
  if (!gradient.defined()) {
    if (output.numel() != 1) {
      fail(op, ": the output has shape ", output.shape(),
           ", so it needs a gradient of that shape; or reduce it to one "
           "element");
    }
    return {std::move(edge), ones_like(output)};
  }
  if (gradient.shape() != output.shape()) {
    fail(op, ": the gradient has shape ", gradient.shape(),
         " but the output has shape ", output.shape());
  }
  return {std::move(edge), gradient};
}

std::vector<internal::Root> make_roots(const char* op, const Tensors& outputs,
                                       const Tensors& gradients) {
  if (!gradients.empty() && gradients.size() != outputs.size()) {
    fail(op, ": got ", gradients.size(), " grad_outputs for ", outputs.size(),
         " outputs");
  }
  std::vector<internal::Root> roots;
  roots.reserve(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    roots.push_back(
        make_root(op, outputs[i], gradients.empty() ? Tensor() : gradients[i]));
  }
  return roots;
}

}  // namespace

void Tensor::backward() const { backward({}); }

void Tensor::backward(const BackwardOptions& options) const {
  internal::Root root = make_root("backward", *this, options.gradient);
  internal::run_backward({&root, 1}, nullptr,
                         {options.retain_graph, options.create_graph});
}

std::vector<Tensor> grad(const std::vector<Tensor>& outputs,
                         const std::vector<Tensor>& inputs,
                         const GradOptions& options) {
  if (outputs.empty() || inputs.empty()) {
    fail("grad: needs outputs and inputs, but got ", outputs.size(), " and ",
         inputs.size());
  }
  std::vector<internal::Root> roots =
      make_roots("grad", outputs, options.grad_outputs);
  std::vector<internal::Edge> edges;
  edges.reserve(inputs.size());
  for (const Tensor& input : inputs) {
    edges.push_back(required_edge("grad", "input", input));
  }
  internal::GradTargets targets(std::move(edges));
  internal::run_backward(roots, &targets,
                         {options.retain_graph, options.create_graph});
  return targets.gradients();
}

void autograd::backward(const std::vector<Tensor>& tensors,
                        const BackwardOptions& options) {
  if (tensors.empty()) {
    fail("backward: needs at least one tensor");
  }
  if (options.inputs.empty()) {
    std::vector<internal::Root> roots =
        make_roots("backward", tensors, options.grad_tensors);
    return internal::run_backward(roots, nullptr,
                                  {options.retain_graph, options.create_graph});
  }
  Tensors wanted;
  for (const Tensor& input : options.inputs) {
    input
        .retain_grad();  // The pass itself then fills that of any other tensor.
    const auto is_it = [&](const Tensor& x) { return x.is_same(input); };
    if (std::ranges::none_of(wanted, is_it)) {
      wanted.push_back(input);
    }
  }
  Tensors gradients =
      grad(tensors, wanted,
           {options.grad_tensors, options.retain_graph, options.create_graph});
  const GradModeGuard mode(options.create_graph);
  const bool is_watched = internal::Watchers::any_waiting();
  std::vector<internal::Edge> edges;  // Nothing else holds a root's own node.
  std::vector<const internal::Node*> leaves;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (gradients[i].defined() && wanted[i].is_leaf()) {
      accumulate_grad(internal::impl(wanted[i]), std::move(gradients[i]));
      if (is_watched) {
        edges.push_back(internal::gradient_edge(wanted[i]));
        leaves.push_back(edges.back().node.get());
      }
    }
  }
  if (is_watched) {
    internal::Watchers(std::move(leaves)).end();
  }
}

}  // namespace tandem
