#include "autograd/tape/function_node.h"

#include <algorithm>

#include "autograd/factories.h"
#include "autograd/grad_mode.h"
#include "tensor/core/mirror.h"
#include "tensor/fail.h"

namespace tandem::internal {
namespace {

// The first place of `tensor` in the list, or the list's size.
size_t position(const Tensor& tensor, std::span<const Tensor> list) {
  const auto is_it = [&](const Tensor& other) { return other.is_same(tensor); };
  return std::ranges::find_if(list, is_it) - list.begin();
}

bool shares_memory(const Array& output, std::span<const Tensor> inputs) {
  const std::optional<Reflection> tie = reflection_of(output);
  return std::ranges::any_of(inputs, [&](const Tensor& input) {
    const auto* storage =
        input.defined() ? &array_of(input).storage() : nullptr;
    return storage != nullptr && (output.storage() == *storage ||
                                  (tie && tie->original.storage() == *storage));
  });
}

// Whether a forward made this tensor, and at most saved it.
bool is_new(const Tensor& output, std::span<const Tensor> saved) {
  const TensorImpl& self = impl(output);
  const int holders = position(output, saved) < saved.size() ? 2 : 1;
  return TensorAccess::pointer(output).use_count() == holders &&
         !self.base.defined() && self.alias_kind == nullptr && !self.history &&
         !self.requires_grad && !self.picked;
}

// A forward may return an input, or one tensor twice. Such an output gets a new
// handle, so that its history is its own.
void separate(const char* name, Tensor& output, std::span<const Tensor> inputs,
              std::span<Tensor> saved) {
  const bool is_alias = shares_memory(array_of(output, name), inputs);
  if (!is_alias && is_new(output, saved)) {
    return;
  }
  const Tensor returned = std::exchange(output, wrap(array_of(output)));
  if (is_alias) {
    mark_alias(output, returned, "the output of a custom function");
  }
  for (Tensor& tensor : saved) {
    if (tensor.is_same(returned) && position(tensor, inputs) == inputs.size()) {
      tensor = output;
    }
  }
}

}  // namespace

FunctionNode* FunctionNode::forward(
    const NodeName& name, std::span<const Tensor> inputs,
    absl::FunctionRef<TensorList(FunctionContext&)> function,
    TensorList& outputs) {
  Edges edges;
  absl::InlinedVector<bool, 8> wanted;
  for (const Tensor& input : inputs) {
    edges.push_back(input.defined() ? track(input) : Edge{});
    wanted.push_back(edges.back().node != nullptr);
  }
  FunctionContext context(nullptr, wanted, {});
  {
    const NoGradGuard no_grad;
    outputs = function(context);
  }
  for (Tensor& output : outputs) {
    separate(name.c_str(), output, inputs, context.tensors_);
  }
  const auto is_real = [](const Tensor& x) { return is_floating(x.dtype()); };
  if (!any_tracked(edges) || std::ranges::none_of(outputs, is_real)) {
    return nullptr;
  }
  auto* node = new FunctionNode(name, std::move(edges), nullptr);
  attach_all(own(node), outputs);
  node->is_custom_ = true;
  node->constants = std::move(context.constants_);
  for (const Scalar scalar : context.scalars_) {
    node->save_scalar(scalar);
  }
  for (const Tensor& tensor : context.tensors_) {
    const size_t input = position(tensor, inputs);
    const size_t output = position(tensor, outputs);
    if (output < outputs.size()) {
      node->save_result(tensor, static_cast<int>(output));
    } else {
      node->save(tensor, input < inputs.size() ? node->inputs[input] : Edge{});
    }
  }
  return node;
}

void FunctionNode::backward(std::span<Tensor> gradients,
                            std::span<const bool> wanted,
                            std::span<Tensor> input_gradients) {
  for (size_t i = 0; materializes_grads && i < gradients.size(); ++i) {
    if (const Result& result = results[i]; !gradients[i].defined()) {
      gradients[i] = zeros(result.layout->shape, {result.dtype, result.device});
    }
  }
  const FunctionContext context(this, wanted, gradients);
  const auto keep = [&](auto returned) {
    if (returned.size() != inputs.size()) {
      fail(name, ": backward returned ", returned.size(), " gradients for ",
           inputs.size(), " inputs");
    }
    std::ranges::move(returned, input_gradients.begin());
  };
  rule != nullptr
      ? keep(rule(context))
      : keep(closure(context, Tensors(gradients.begin(), gradients.end())));
  for (size_t i = 0; is_custom_ && i < inputs.size(); ++i) {
    if (!wanted[i] || !input_gradients[i].defined()) {
      continue;
    }
    const Shape& shape = array_of(input_gradients[i]).shape();
    if (!broadcasts_to(context.input_shape(i), shape)) {
      fail(name, ": backward returned a gradient of shape ", shape,
           " for input ", i, " of shape ", context.input_shape(i));
    }
  }
}

bool FunctionNode::describe_if_pure(Key& key) const {
  if (code == 0) {
    return false;
  }
  key.push_back(code);
  key.push_back(Fields::pack(materializes_grads, scalars().size(),
                             std::ssize(constants)));
  encode_constant(constants, key);
  return true;
}

TensorList pass_gradient(const FunctionContext& context) {
  return {context.grad()};
}

}  // namespace tandem::internal
