// split, chunk and unbind, which cut a tensor into views. The views share one
// tape node, since with a node each, each would make a gradient of the whole
// tensor's size.
#include <algorithm>
#include <vector>

#include "autograd/ops/common.h"
#include "autograd/ops/shape/views.h"
#include "tensor/core/out_of_memory.h"

namespace tandem {
namespace {

using internal::existing_dim;

// The gradient of a split: the pieces' gradients, joined again.
template <Tensor (*kJoin)(const Tensors&, int64_t dim)>
TensorList rejoin(const FunctionContext& context) {
  const Tensors pieces(context.grads().begin(), context.grads().end());
  return {kJoin(pieces, context.constant(0))};
}

std::vector<Tensor> as_views(const char* name, const Tensor& whole,
                             const std::vector<Array>& arrays, int64_t dim,
                             BackwardFunction rule) {
  const internal::Edge edge = track(whole);
  const auto node =
      edge ? internal::own(new internal::FunctionNode(name, {edge}, rule, dim))
           : nullptr;
  std::vector<Tensor> pieces;
  for (const Array& array : arrays) {
    pieces.push_back(internal::link_view(whole, array));
    if (node != nullptr) {
      internal::attach(node, pieces.back());
    }
  }
  return pieces;
}

}  // namespace

std::vector<Tensor> Tensor::unbind(int64_t dim) const try {
  const Array& array = array_of(*this, "unbind");
  const size_t d = existing_dim("unbind", dim, array.shape());
  Layout layout = array.layout();
  layout.shape.erase(layout.shape.begin() + d);
  layout.strides.erase(layout.strides.begin() + d);
  std::vector<Array> slices(array.shape()[d]);
  for (int64_t i = 0; i < std::ssize(slices); ++i) {
    slices[i] = array.view(layout, i * array.strides()[d]);
  }
  return as_views("unbind", *this, slices, dim, rejoin<stack>);
} catch (const std::bad_alloc&) {
  internal::fail_out_of_host_memory("unbind");
}

std::vector<Tensor> Tensor::split(std::initializer_list<int64_t> sizes,
                                  int64_t dim) const {
  return split(std::vector(sizes), dim);
}

std::vector<Tensor> Tensor::split(const std::vector<int64_t>& sizes,
                                  int64_t dim) const try {
  const Array& array = array_of(*this, "split");
  const size_t d = existing_dim("split", dim, array.shape());
  std::vector<Array> pieces;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    if (size < 0 || size > array.shape()[d] - start) {
      fail("split: piece ", pieces.size(), " of size ", size,
           " does not fit from index ", start, " in dimension ", dim,
           " of shape ", array.shape());
    }
    pieces.push_back(array.slice(d, start, size));
    start += size;
  }
  if (start != array.shape()[d]) {
    fail("split: the sizes add up to ", start, ", which is not dimension ", dim,
         " of shape ", array.shape());
  }
  return as_views("split", *this, pieces, dim, rejoin<cat>);
} catch (const std::bad_alloc&) {
  internal::fail_out_of_host_memory("split");
}

std::vector<Tensor> Tensor::split(int64_t size, int64_t dim) const try {
  const Shape& shape = array_of(*this, "split").shape();
  int64_t left = shape[existing_dim("split", dim, shape)];
  if (size < 1) {
    fail("split: the size must be positive, but is ", size);
  }
  std::vector<int64_t> sizes;
  do {
    left -= sizes.emplace_back(std::min(size, left));
  } while (left > 0);
  return split(sizes, dim);
} catch (const std::bad_alloc&) {
  internal::fail_out_of_host_memory("split");
}

std::vector<Tensor> Tensor::chunk(int64_t chunks, int64_t dim) const {
  const Shape& shape = array_of(*this, "chunk").shape();
  const int64_t size = shape[existing_dim("chunk", dim, shape)];
  if (chunks < 1) {
    fail("chunk: the number of chunks must be positive, but is ", chunks);
  }
  return size == 0 ? split(std::vector<int64_t>(chunks), dim)
                   : split((size - 1) / chunks + 1, dim);
}

}  // namespace tandem
