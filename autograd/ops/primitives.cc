#include "autograd/ops/primitives.h"

#include <array>

#include "autograd/gradient_rules.h"
#include "autograd/tape/tracking.h"
#include "tensor/fail.h"
#include "tensor/pointwise.h"
#include "tensor/routines.h"
#include "tensor/runtime/recorder.h"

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
    unsigned reads = 0;
    for (size_t i = 0; i < inputs.size(); ++i) {
      reads |= inputs[i] ? rule[i].reads : 0;
    }
    size_t i = 0;
    for (const TensorOrScalar& operand : operands) {
      operands_[i].scalar = operand.scalar();
      if (operand.is_tensor() && (reads & reads_operand(i)) != 0) {
        operands_[i].slot = save(operand.tensor(), inputs[i]);
      }
      ++i;
    }
    if ((reads & kReadsResult) != 0) {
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
           .y = (reads & kReadsResult) != 0 ? unpack(result_slot_) : Tensor(),
           .input = inputs[i].node->results[inputs[i].index].layout,
           .window = window_});
    }
  }

 private:
  struct Kept {
    Scalar scalar = 0;
    int slot = -1;
  };

  TensorOrScalar operand(size_t i, unsigned reads) {
    if (operands_[i].slot >= 0 && (reads & reads_operand(i)) != 0) {
      return unpack(operands_[i].slot);
    }
    return operands_[i].scalar;
  }

  Op op_;
  Window window_;
  std::array<Kept, 3> operands_;
  int result_slot_ = -1;
};

Tensor with_history(const char* name, Op op, Inputs inputs, Array array,
                    const Window& window = {}) {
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

bool is_host_number(const TensorOrScalar& value) {
  return value.tensor().defined() && value.tensor().dim() == 0 &&
         value.tensor().device().is_cpu();
}

}  // namespace

TensorOrScalar bring_to(Device device, const TensorOrScalar& value) {
  return is_host_number(value) ? value.tensor().to(device) : value;
}

void check_floating(const char* op, const Tensor& input) {
  if (!is_floating(array_of(input, op).dtype())) {
    fail(op, ": needs a floating-point tensor, not ", input.dtype(),
         "; convert it with to()");
  }
}

void check_probabilities(const char* subject, const Tensor& values) {
  const Array& array = array_of(values);
  const RecorderScope mode = at_once_if_ready(*array.storage());
  check_indices(copy(array, row_major(array.shape()), DType::kFloat64),
                {.subject = subject});
}

Tensor checked_indices(const Tensor& indices, const IndexRule& rule) {
  const DType dtype = array_of(indices, rule.subject).dtype();
  if (dtype != DType::kInt64 && dtype != DType::kInt32) {
    fail(rule.subject, " must be int64 or int32, not ", dtype);
  }
  Tensor wide = indices.to(DType::kInt64);
  check_indices(array_of(wide), rule);
  return wide;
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

Tensor slide(const char* name, Op op, const Tensor& a, const Tensor& b,
             const Window& window, const Shape& shape) {
  return with_history(name, op, {a, b},
                      slide(op, array_of(a), array_of(b), window, shape),
                      window);
}

Tensor pick(const char* name, Op op, const Tensor& values,
            const Tensor& indices, const Shape& shape) {
  return with_history(name, op, {values, indices},
                      pick(op, array_of(values), array_of(indices), shape));
}

}  // namespace tandem::internal
