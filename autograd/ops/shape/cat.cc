// cat and stack, which copy each tensor into its part of the result.
#include <algorithm>
#include <utility>

#include "autograd/ops/common.h"
#include "tensor/ops/ops.h"

namespace tandem {
namespace {

// PyTorch lets a tensor of shape [0] stand for nothing, whatever the others
// are.
bool is_placeholder(const Tensor& tensor) {
  return array_of(tensor, "cat").shape() == Shape{0};
}

Shape joined_shape(const std::vector<Tensor>& tensors, const Shape& first,
                   size_t dim) {
  Shape joined = first;
  joined[dim] = 0;
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (is_placeholder(tensors[i])) {
      continue;
    }
    const Shape shape = tensors[i].shape();
    Shape expected = first;
    expected[dim] = dim < shape.size() ? shape[dim] : 0;
    if (shape != expected) {
      fail("cat: tensor ", i, " has shape ", shape, ", which must equal ",
           first, " outside dimension ", dim);
    }
    joined[dim] += shape[dim];
    check_shape("cat", joined);
  }
  return joined;
}

// The constants are the dimension, where each piece starts, and where the last
// one ends.
TensorList cat_gradients(const FunctionContext& context) {
  const std::span<const int64_t> starts = context.constants().subspan(1);
  TensorList gradients(starts.size() - 1);
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (context.needs_input_grad(i)) {
      const Tensor part = context.grad().narrow(context.constant(0), starts[i],
                                                starts[i + 1] - starts[i]);
      gradients[i] =
          context.input_shape(i) == Shape{0} ? part.reshape({0}) : part;
    }
  }
  return gradients;
}

}  // namespace

Tensor cat(const std::vector<Tensor>& tensors, int64_t dim) {
  if (tensors.empty()) {
    fail("cat: the list of tensors is empty");
  }
  const auto found = std::ranges::find_if_not(tensors, is_placeholder);
  const Array& first = array_of(found == tensors.end() ? tensors[0] : *found);
  if (first.rank() == 0) {
    fail("cat: 0-d tensors have no dimension to join along");
  }
  const size_t d = wrap_dim("cat", dim, first.shape());
  const Shape shape = joined_shape(tensors, first.shape(), d);
  DType dtype = first.dtype();
  for (const Tensor& tensor : tensors) {
    dtype = promote(dtype, tensor.dtype());
  }
  // The largest piece decides the layout.
  const Array& largest =
      array_of(*std::ranges::max_element(tensors, {}, &Tensor::numel));
  const bool channels_last = largest.rank() == 4 && largest.shape()[1] > 1 &&
                             largest.strides()[1] == 1 &&
                             largest.strides()[3] > 1;
  const Array result = Array::blank(
      channels_last ? internal::channels_last(shape) : row_major(shape), dtype,
      first.device());

  internal::RecycledVector<int64_t> starts{0};
  internal::Edges edges;
  for (const Tensor& tensor : tensors) {
    const int64_t length = is_placeholder(tensor) ? 0 : tensor.size(dim);
    initialize(result.slice(d, starts.back(), length), array_of(tensor));
    starts.push_back(starts.back() + length);
    edges.push_back(track(tensor));
  }
  return attach_function("cat", std::move(edges), wrap(result), cat_gradients,
                         dim, starts);
}

Tensor stack(const std::vector<Tensor>& tensors, int64_t dim) {
  if (tensors.empty()) {
    fail("stack: the list of tensors is empty");
  }
  std::vector<Tensor> slices;
  for (const Tensor& tensor : tensors) {
    if (array_of(tensor, "stack").shape() != tensors[0].shape()) {
      fail("stack: tensor ", slices.size(), " has shape ", tensor.shape(),
           ", but tensor 0 has ", tensors[0].shape());
    }
    slices.push_back(tensor.unsqueeze(dim));
  }
  return cat(slices, dim);
}

}  // namespace tandem
