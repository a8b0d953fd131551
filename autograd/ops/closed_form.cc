#include "autograd/ops/closed_form.h"

#include <utility>

#include "autograd/grad_mode.h"
#include "autograd/tape/function_node.h"
#include "autograd/tape/tracking.h"

namespace tandem::internal {

namespace {

// The same, for a routine with a joint rule.
class RoutineNode final : public Node {
 public:
  RoutineNode(const char* name, ClosedForm rule, const Attributes& attributes,
              Edges edges, std::span<const Tensor> operands,
              std::span<const Tensor> outputs)
      : Node(name, std::move(edges)), rule_(rule), attributes_(attributes) {
    for (size_t i = 0; i < operands.size(); ++i) {
      const bool reads = (rule.reads & reads_operand(i)) != 0;
      input_slots_.push_back(reads ? save(operands[i], inputs[i]) : -1);
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      output_slots_.push_back((rule.reads & reads_result(i)) == 0 ? -1
                              : is_floating(outputs[i].dtype())
                                  ? save_result(outputs[i], static_cast<int>(i))
                                  : save(outputs[i], {}));
    }
  }

  void backward(std::span<Tensor> gradients, std::span<const bool> wanted,
                std::span<Tensor> input_gradients) override {
    RecycledVector<Shape> shapes;
    for (const Edge& edge : inputs) {
      shapes.push_back(edge ? edge.node->results[edge.index].layout->shape
                            : Shape());
    }
    TensorList all = rule_.formula({gradients, unpack_all(input_slots_),
                                    unpack_all(output_slots_),
                                    std::move(shapes), wanted, attributes_});
    for (size_t i = 0; i < wanted.size(); ++i) {
      input_gradients[i] = wanted[i] ? std::move(all[i]) : Tensor();
    }
  }

  bool describe_if_pure(Key& key) const override {
    key.push_back(reinterpret_cast<intptr_t>(rule_.formula));
    encode_constant(attributes_.words(), key);
    return true;
  }

 private:
  TensorList unpack_all(const RecycledVector<int>& slots) {
    TensorList tensors;
    for (int slot : slots) {
      tensors.push_back(slot < 0 ? Tensor() : unpack(slot));
    }
    return tensors;
  }

  ClosedForm rule_;
  Attributes attributes_;
  RecycledVector<int> input_slots_, output_slots_;
};

}  // namespace

TensorList with_closed_form(const char* name, const TensorList& inputs,
                            const ClosedForm& rule,
                            const Attributes& attributes,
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
    attach_all(own(new RoutineNode(name, rule, attributes, std::move(edges),
                                   inputs, outputs)),
               outputs);
  }
  return outputs;
}

}  // namespace tandem::internal
