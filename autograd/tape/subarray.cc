#include "autograd/tape/subarray.h"

#include <array>
#include <utility>

#include "autograd/ops/primitives.h"
#include "autograd/tape/accumulation.h"
#include "autograd/tape/function_node.h"
#include "autograd/tape/tracking.h"
#include "tensor/ops/ops.h"

namespace tandem::internal {
namespace {

// The node of a view of some of the input's elements. It passes the gradient on
// as it is, and the engine adds that to the input's total with Subarray::add().
class PartNode final : public Node {
 public:
  PartNode(const char* name, Edge input, const Subarray& part)
      : Node(name, {std::move(input)}), part_(part) {
    save_scalar(part.offset);
  }

  void backward(std::span<Tensor> gradients, std::span<const bool> /*wanted*/,
                std::span<Tensor> input_gradients) override {
    input_gradients[0] = gradients[0];
  }

  // The offset is a scalar and not in the key, so that x[t] is alike for every
  // t.
  bool describe_if_pure(Key& key) const override {
    encode_constant(Subarray{part_.whole, part_.part, 0}, key);
    return true;
  }

  const Subarray* part() const override { return &part_; }

 private:
  Subarray part_;
};

}  // namespace

void encode_constant(const Subarray& subarray, Key& key) {
  for (const Layout* layout : {&subarray.whole, &subarray.part}) {
    encode_constant(layout->shape.size(), key);
    encode_constant(layout->shape, key);
    encode_constant(layout->strides, key);
  }
  key.push_back(subarray.offset);
}

Subarray decode_subarray(std::span<const int64_t> constants) {
  const auto next_layout = [&] {
    const int64_t rank = constants[0];
    const int64_t* sizes = constants.data() + 1;
    constants = constants.subspan(1 + 2 * rank);
    return Layout{{sizes, sizes + rank}, {sizes + rank, sizes + 2 * rank}};
  };
  return {next_layout(), next_layout(), constants[0]};
}

Tensor Subarray::as_view(const char* name, Edge input, Tensor view) const {
  if (input) {
    attach(own(new PartNode(name, std::move(input), *this)), view);
  }
  return view;
}

Tensor Subarray::take(const Tensor& tensor) const {
  return as_view("view", track(tensor),
                 wrap(with_layout(array_of(tensor), whole).view(part, offset)));
}

Tensor Subarray::clear(Tensor tensor) const {
  Edge input = track(tensor);
  const Array result = writable(std::move(tensor));
  initialize(result.view(part, offset), Scalar(0));
  return attach_function(
      "view", {std::move(input)}, wrap(result),
      [](const FunctionContext& context) -> TensorList {
        const Subarray cleared = decode_subarray(context.constants());
        return {cleared.clear(std::move(context.grads()[0]))};
      },
      *this);
}

Tensor Subarray::add(Tensor tensor, const Tensor& values) const {
  // Where the view is expanded, several values land on one element.
  Subarray distinct = *this;
  for (size_t d = 0; d < part.shape.size(); ++d) {
    if (part.strides[d] == 0) {
      distinct.part.shape[d] = std::min<int64_t>(part.shape[d], 1);
    }
  }
  const Tensor summed = sum_to(values, distinct.part.shape);
  Edges inputs{tensor.defined() ? track(tensor) : Edge{}, track(summed)};
  Array result;
  if (tensor.defined()) {
    result = writable(std::move(tensor));
    const Array place = result.view(distinct.part, offset);
    const std::array<Operand, 2> terms{place, array_of(summed)};
    pointwise_into("backward", place, Op::kAdd, terms);
  } else {
    result = full(whole, 0, values.dtype(), values.device());
    initialize(result.view(distinct.part, offset), array_of(summed));
  }
  return attach_function(
      "view", std::move(inputs), wrap(result),
      [](const FunctionContext& context) -> TensorList {
        const Tensor& g = context.grad();
        return {g, context.needs_input_grad(1)
                       ? decode_subarray(context.constants()).take(g)
                       : Tensor()};
      },
      distinct);
}

Array Subarray::writable(Tensor tensor) const {
  const Tensor consumed = std::move(tensor);
  const Array& array = array_of(consumed);
  return is_unshared(consumed) && equivalent(array.layout(), whole)
             ? array
             : copy(array, whole, array.dtype());
}

}  // namespace tandem::internal
