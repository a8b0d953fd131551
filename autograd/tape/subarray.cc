#include "autograd/tape/subarray.h"

#include <array>
#include <utility>

#include "autograd/ops/primitives.h"
#include "autograd/tape/accumulate_grad.h"
#include "autograd/tape/rule_node.h"
#include "autograd/tape/tracking.h"
#include "tensor/ops/copy.h"
#include "tensor/ops/pointwise.h"

namespace tandem::internal {
namespace {

// It leaves the engine to add the gradient where it belongs.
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

  // The offset is left out, so that x[t] is alike for every t.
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
    encode_constant(layout->shape, key);
    encode_constant(layout->strides, key);
  }
  key.push_back(subarray.offset);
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
  return with_rule(
      "view", {std::move(input)}, wrap(result),
      [](Tensor g, size_t, const Subarray& cleared) {
        return cleared.clear(std::move(g));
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
  return with_rule(
      "view", std::move(inputs), wrap(result),
      [](const Tensor& g, size_t input, const Subarray& added) {
        return input == 0 ? g : added.take(g);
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
