#include "autograd/tape/primitive_node.h"

#include <array>
#include <utility>

#include "autograd/gradient_rules.h"
#include "autograd/one_pass.h"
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
      const Result& input = inputs[i].node->results[inputs[i].index];
      const auto formula = [&] {
        return rule[i].formula({.g = gradients[0],
                                .a = operand(0, reads),
                                .b = operand(1, reads),
                                .c = operand(2, reads),
                                .y = (reads & reads_result(0)) != 0
                                         ? unpack(result_slot_)
                                         : Tensor(),
                                .input = *input.layout,
                                .window = window_});
      };
      const bool has_several_ops =
          info(op_).kind == OpKind::kPointwise && reads != 0 && op_ != Op::kMul;
      // The engine would round it in a pass of its own, after any sum.
      const auto rounded = [&] {
        const Tensor gradient = formula();
        return gradient.shape() == input.layout->shape
                   ? gradient.to(input.dtype)
                   : gradient;
      };
      input_gradients[i] =
          has_several_ops ? in_one_pass(gradients[0], rounded) : formula();
    }
  }

  bool describe_if_pure(Key& key) const override {
    const auto kinds = [&](int i) {
      return operands_[i].scalar < 0 ? 0 : 1 << i;
    };
    key.push_back(Fields::pack(op_, kinds(0) | kinds(1) | kinds(2), 0));
    if (info(op_).kind == OpKind::kRoutine) {
      const Attributes window = Attributes::of(window_);
      key.insert(key.end(), window.words().begin(), window.words().end());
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

}  // namespace tandem::internal
