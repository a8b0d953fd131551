#include "autograd/ops/primitives.h"

#include <algorithm>
#include <utility>

#include "autograd/gradient_rules.h"
#include "autograd/tape/function_node.h"
#include "autograd/tape/primitive_node.h"
#include "autograd/tape/tracking.h"
#include "tensor/fail.h"
#include "tensor/ops/ops.h"

namespace tandem::internal {
namespace {

using Inputs = std::initializer_list<TensorOrScalar>;

bool is_host_number(const TensorOrScalar& value) {
  return value.tensor().defined() && value.tensor().dim() == 0 &&
         value.tensor().device().is_cpu();
}

void save_what_is_read(Node& node, unsigned reads, const TensorList& inputs,
                       const TensorList& outputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if ((reads & reads_operand(i)) != 0) {
      node.save(inputs[i], node.inputs[i]);
    }
  }
  for (int i = 0; i < std::ssize(outputs); ++i) {
    if ((reads & reads_result(i)) != 0) {
      node.save_result(outputs[i], i);
    }
  }
}

}  // namespace

TensorOrScalar bring_to(Device device, const TensorOrScalar& value) {
  return is_host_number(value) ? value.tensor().to(device) : value;
}

Operand to_operand(const char* op, const TensorOrScalar& value) {
  return value.is_tensor() ? Operand(array_of(value.tensor(), op))
                           : Operand(value.scalar());
}

Tensor pointwise(Op op, Inputs inputs) {
  const char* name = info(op).name;
  if (std::ranges::none_of(inputs, &TensorOrScalar::is_tensor)) {
    fail(name, ": at least one operand must be a tensor");
  }
  absl::InlinedVector<Operand, 3> arguments;
  for (const TensorOrScalar& input : inputs) {
    arguments.push_back(to_operand(name, input));
  }
  const auto* const on_gpu =
      std::ranges::find_if(arguments, [](const Operand& argument) {
        return argument.array != nullptr && argument.array->device().is_cuda();
      });
  if (on_gpu != arguments.end() &&
      std::ranges::any_of(inputs, is_host_number)) {
    const auto moved = [&](size_t i) {
      return bring_to(on_gpu->array->device(), inputs.begin()[i]);
    };
    return inputs.size() == 2 ? pointwise(op, {moved(0), moved(1)})
                              : pointwise(op, {moved(0), moved(1), moved(2)});
  }
  return with_history(name, op, inputs, pointwise(op, arguments));
}

Tensor reduce(Op op, const Tensor& input, const Shape& shape) {
  return with_history(info(op).name, op, {input},
                      reduce(op, array_of(input), shape));
}

Tensor sum_to(const Tensor& input, const Shape& shape) {
  const Shape& from = array_of(input).shape();
  if (from == shape) {
    return input;
  }
  Shape padded = shape;
  while (padded.size() < from.size()) {
    padded.insert(padded.begin(), 1);
  }
  return (padded == from ? input : reduce(Op::kSum, input, padded))
      .reshape(shape);
}

Tensor matrix_product(const Tensor& a, const Tensor& b) {
  return with_history("matmul", Op::kMatmul, {a, b},
                      matmul(array_of(a), array_of(b)));
}

Tensor conv_or_pool(const char* name, Op op, const Tensor& a, const Tensor& b,
                    const Window& window, const Shape& shape) {
  return with_history(name, op, {a, b},
                      conv_or_pool(op, array_of(a), array_of(b), window, shape),
                      window);
}

Tensor gather_or_scatter(const char* name, Op op, const Tensor& values,
                         const Tensor& indices, const Shape& shape) {
  return with_history(
      name, op, {values, indices},
      gather_or_scatter(op, array_of(values), array_of(indices), shape));
}

TensorList run_routine(const char* name, Op op, const TensorList& inputs,
                       std::initializer_list<ResultType> results,
                       const Attributes& attributes,
                       absl::FunctionRef<TensorList()> composite) {
  Edges edges;
  RecycledVector<Array> arrays;
  for (const Tensor& input : inputs) {
    arrays.push_back(array_of(input, name));
    edges.push_back(track(input));
  }
  const bool tracked = any_tracked(edges);
  const JointRule rule = tracked ? gradient_rule(op).joint : JointRule{};
  if (tracked && rule.formula == nullptr) {
    return composite();
  }
  const auto computed = try_routine(op, arrays, results, attributes);
  if (!computed) {
    return composite();
  }
  TensorList outputs;
  for (const Array& array : *computed) {
    outputs.push_back(wrap(array));
  }
  if (tracked) {
    auto* node = new FunctionNode(name, std::move(edges), rule.formula,
                                  attributes.words());
    const std::shared_ptr<Node> owner = own(node);
    attach_all(owner, outputs);
    node->materializes_grads = false;
    save_what_is_read(*node, rule.reads, inputs, outputs);
  }
  return outputs;
}

}  // namespace tandem::internal
