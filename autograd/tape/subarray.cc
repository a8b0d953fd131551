#include "autograd/tape/subarray.h"

#include <array>
#include <utility>

#include "autograd/ops/primitives.h"
#include "autograd/tape/accumulate_grad.h"
#include "autograd/tape/tracking.h"
#include "tensor/copy.h"
#include "tensor/pointwise.h"

namespace tandem::internal {
namespace {

// It leaves the engine to add the gradient where it belongs.
class PartNode final : public Node {
 public:
  PartNode(const char* name, Edge input, const Subarray& part)
      : Node(name, {std::move(input)}), part_(part) {}

  void backward(std::span<Tensor> gradients, std::span<const bool> /*wanted*/,
                std::span<Tensor> input_gradients) override {
    input_gradients[0] = gradients[0];
  }

  const Subarray* part() const override { return &part_; }

 private:
  Subarray part_;
};

}  // namespace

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
  return with_rule("view", {std::move(input)}, wrap(result),
                   [*this](Tensor g, size_t) { return clear(std::move(g)); });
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
  return with_rule("view", std::move(inputs), wrap(result),
                   [distinct](const Tensor& g, size_t input) {
                     return input == 0 ? g : distinct.take(g);
                   });
}

Array Subarray::writable(Tensor tensor) const {
  const Tensor consumed = std::move(tensor);
  const Array& array = array_of(consumed);
  return is_unshared(consumed) && equivalent(array.layout(), whole)
             ? array
             : copy(array, whole, array.dtype());
}

}  // namespace tandem::internal
