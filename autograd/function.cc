#include "autograd/function.h"

#include <algorithm>

#include "autograd/factories.h"
#include "autograd/grad_mode.h"
#include "autograd/tape/tracking.h"
#include "tensor/core/mirror.h"
#include "tensor/fail.h"

namespace tandem {
namespace internal {

namespace {

bool shares_memory(const Tensor& output, const Tensor& input) {
  const std::optional<Reflection> tie = reflection_of(array_of(output));
  const std::shared_ptr<Storage>& storage = array_of(input).storage();
  return array_of(output).storage() == storage ||
         (tie && tie->original.storage() == storage);
}

}  // namespace

class FunctionNode final : public Node {
 public:
  using Forward = std::function<Tensors(FunctionContext&, const Tensors&)>;
  using Backward =
      std::function<Tensors(const FunctionContext&, const Tensors&)>;

  static Tensors call(std::string name, const Tensors& inputs,
                      const Forward& forward, Backward backward) {
    if (name.empty() || !forward || !backward) {
      fail("custom_function: needs a name, a forward and a backward");
    }
    Edges edges;
    absl::InlinedVector<bool, 8> wanted;
    for (const Tensor& input : inputs) {
      edges.push_back(input.defined() ? track(input) : Edge{});
      wanted.push_back(edges.back().node != nullptr);
    }
    FunctionContext context(nullptr, wanted);
    const Tensors returned = [&] {
      const NoGradGuard no_grad;
      return forward(context, inputs);
    }();
    // New handles, since forward may return an input, or one tensor twice.
    Tensors outputs;
    for (const Tensor& output : returned) {
      outputs.push_back(wrap(array_of(output, name.c_str())));
      if (std::ranges::any_of(inputs, [&](const Tensor& input) {
            return input.defined() && shares_memory(output, input);
          })) {
        mark_alias(outputs.back(), output, "the output of a custom function");
      }
    }
    if (any_tracked(edges)) {
      auto* node = new FunctionNode(std::move(name), std::move(edges),
                                    std::move(backward));
      const std::shared_ptr<Node> owner = own(node);
      attach_all(owner, outputs);
      node->save_all(context.to_save_, inputs, returned);
    }
    return outputs;
  }

  void backward(std::span<Tensor> gradients, std::span<const bool> wanted,
                std::span<Tensor> input_gradients) override {
    Tensors given;
    for (const Result& result : results) {
      const Tensor& gradient = gradients[given.size()];
      given.push_back(
          gradient.defined()
              ? gradient
              : zeros(result.layout->shape, {result.dtype, result.device}));
    }
    const Tensors returned = backward_(FunctionContext(this, wanted), given);
    if (returned.size() != inputs.size()) {
      fail(name, ": backward returned ", returned.size(), " gradients for ",
           inputs.size(), " inputs");
    }
    for (size_t i = 0; i < returned.size(); ++i) {
      if (!wanted[i] || !returned[i].defined()) {
        continue;
      }
      const Shape& shape =
          inputs[i].node->results[inputs[i].index].layout->shape;
      if (!broadcasts_to(shape, returned[i].shape())) {
        fail(name, ": backward returned a gradient of shape ",
             returned[i].shape(), " for input ", i, " of shape ", shape);
      }
      input_gradients[i] = returned[i];
    }
  }

  size_t saved_count = 0;

 private:
  FunctionNode(std::string name, Edges edges, Backward backward)
      : Node(NodeName(std::move(name)), std::move(edges)),
        backward_(std::move(backward)) {}

  void save_all(const Tensors& tensors, const Tensors& arguments,
                const Tensors& outputs) {
    for (const Tensor& tensor : tensors) {
      const auto position = [&](const Tensors& among) {
        return std::ranges::find_if(
                   among, [&](const Tensor& t) { return t.is_same(tensor); }) -
               among.begin();
      };
      const auto input = position(arguments);
      const auto output = position(outputs);
      if (input < std::ssize(arguments)) {
        save(tensor, inputs[input]);
      } else if (output < std::ssize(outputs) && is_floating(tensor.dtype())) {
        save_result(tensor, static_cast<int>(output));
      } else {
        save(tensor, {});
      }
    }
    saved_count = tensors.size();
  }

  Backward backward_;
};

}  // namespace internal

Tensor FunctionContext::saved(size_t index) const {
  const size_t count = node_ != nullptr ? node_->saved_count : 0;
  if (index >= count) {
    internal::fail("FunctionContext::saved: index ", index,
                   " is out of range; forward saved ", count, " tensors");
  }
  return node_->unpack(static_cast<int>(index));
}

bool FunctionContext::needs_input_grad(size_t index) const {
  if (index >= wanted_.size()) {
    internal::fail("FunctionContext::needs_input_grad: index ", index,
                   " is out of range for ", wanted_.size(), " inputs");
  }
  return wanted_[index];
}

Tensors custom_function(std::string name, const Tensors& inputs,
                        const internal::FunctionNode::Forward& forward,
                        internal::FunctionNode::Backward backward) {
  return internal::FunctionNode::call(std::move(name), inputs, forward,
                                      std::move(backward));
}

}  // namespace tandem
