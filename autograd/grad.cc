// The two ways to start a backward pass.
#include "autograd/grad.h"

#include <utility>

#include "autograd/factories.h"
#include "autograd/tape/engine.h"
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
  const std::vector<Tensor>& gradients = options.grad_outputs;
  if (outputs.empty() || inputs.empty()) {
    fail("grad: needs outputs and inputs, but got ", outputs.size(), " and ",
         inputs.size());
  }
  if (!gradients.empty() && gradients.size() != outputs.size()) {
    fail("grad: got ", gradients.size(), " grad_outputs for ", outputs.size(),
         " outputs");
  }
  std::vector<internal::Root> roots;
  roots.reserve(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    roots.push_back(make_root("grad", outputs[i],
                              gradients.empty() ? Tensor() : gradients[i]));
  }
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

}  // namespace tandem
