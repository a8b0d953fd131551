#include "autograd/ops/closed_form.h"

#include <utility>

#include "autograd/grad_mode.h"
#include "autograd/tape/primitive_node.h"
#include "autograd/tape/tracking.h"

namespace tandem::internal {

TensorList with_closed_form(const char* name, const TensorList& inputs,
                            const JointRule& rule, const Attributes& attributes,
                            absl::FunctionRef<TensorList()> forward) {
  Edges edges;
  for (const Tensor& input : inputs) {
    edges.push_back(track(input));
  }
  TensorList outputs = [&] {
    const NoGradGuard no_grad;
    return forward();
  }();
  if (any_tracked(edges)) {
    attach_routine(name, rule, attributes, std::move(edges), inputs, outputs);
  }
  return outputs;
}

}  // namespace tandem::internal
