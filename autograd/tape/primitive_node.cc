#include "autograd/tape/primitive_node.h"

#include <array>
#include <utility>

#include "autograd/gradient_rules.h"
#include "autograd/tape/rule_node.h"
#include "autograd/tape/tracking.h"

namespace tandem::internal {
namespace {

using Inputs = std::initializer_list<TensorOrScalar>;

// Saves what the formulas of its tracked inputs read, and nothing else.
class PrimitiveNode final : public Node {
 public:
  PrimitiveNode(const char* name, Op op, const Window& window, Edges edges,
                Inputs operands, const Tensor& result)
      : Node(name, std::move(edges)), op_(op), window_(window) {
    const GradientRule rule = gradient_rule(op);
    has_zero_curvature = op == Op::kRelu || op == Op::kPoolSelect;
    unsigned reads = 0;
    for (size_t i = 0; i < inputs.size(); ++i) {
      reads |= inputs[i] ? rule[i].reads : 0;
    }
    size_t i = 0;
    for (const TensorOrScalar& operand : operands) {
      if ((reads & reads_operand(i)) != 0 && operand.is_tensor()) {
        operands_[i].slot = save(operand.tensor(), inputs[i]);
      } else if ((reads & reads_operand(i)) != 0) {
        operands_[i].scalar = static_cast<int>(scalars().size());
        save_scalar(operand.scalar());
      }
      ++i;
    }
    if ((reads & reads_result(0)) != 0) {
      result_slot_ = save_result(result, 0);
    }
  }

  void backward(std::span<Tensor> gradients, std::span<const bool> wanted,
                std::span<Tensor> input_gradients) override {
    const GradientRule rule = gradient_rule(op_);
    for (size_t i = 0; i < wanted.size(); ++i) {
      if (!wanted[i]) {
        continue;
      }
      const unsigned reads = rule[i].reads;
      input_gradients[i] = rule[i].formula(
          {.g = gradients[0],
           .a = operand(0, reads),
           .b = operand(1, reads),
           .c = operand(2, reads),
           .y =
               (reads & reads_result(0)) != 0 ? unpack(result_slot_) : Tensor(),
           .input = *inputs[i].node->results[inputs[i].index].layout,
           .window = window_});
    }
  }

  bool describe_if_pure(Key& key) const override {
    const auto kinds = [&](int i) {
      return operands_[i].scalar < 0 ? 0 : 1 << i;
    };
    key.push_back(Fields::pack(op_, kinds(0) | kinds(1) | kinds(2), 0));
    if (info(op_).kind == OpKind::kRoutine) {
      const Attributes window = Attributes::of(window_);
      encode_constant(window.words(), key);
    }
    return true;
  }

 private:
  struct Kept {
    int scalar = -1;
    int slot = -1;
  };

  TensorOrScalar operand(size_t i, unsigned reads) {
    if (operands_[i].slot >= 0 && (reads & reads_operand(i)) != 0) {
      return unpack(operands_[i].slot);
    }
    return operands_[i].scalar >= 0 ? scalars()[operands_[i].scalar] : 0;
  }

  Op op_;
  Window window_;
  std::array<Kept, 3> operands_;
  int result_slot_ = -1;
};

// The same, for a routine with a joint rule.
class RoutineNode final : public Node {
 public:
  RoutineNode(const char* name, JointRule rule, const Attributes& attributes,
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

  JointRule rule_;
  Attributes attributes_;
  RecycledVector<int> input_slots_, output_slots_;
};

}  // namespace

Tensor with_history(const char* name, Op op, Inputs inputs, Array array,
                    const Window& window) {
  Tensor result = wrap(std::move(array));
  Edges edges;
  for (const TensorOrScalar& input : inputs) {
    Edge edge = input.is_tensor() ? track(input.tensor()) : Edge{};
    const bool differentiable =
        edge && gradient_rule(op)[edges.size()].formula != nullptr;
    edges.push_back(differentiable ? std::move(edge) : Edge{});
  }
  if (any_tracked(edges) && is_floating(result.dtype())) {
    attach(own(new PrimitiveNode(name, op, window, std::move(edges), inputs,
                                 result)),
           result);
  }
  return result;
}

void attach_routine(const char* name, const JointRule& rule,
                    const Attributes& attributes, Edges edges,
                    std::span<const Tensor> inputs,
                    std::span<const Tensor> outputs) {
  attach_all(own(new RoutineNode(name, rule, attributes, std::move(edges),
                                 inputs, outputs)),
             outputs);
}

}  // namespace tandem::internal
