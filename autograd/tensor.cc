// A tensor's properties and values.
#include "autograd/tensor.h"

#include "autograd/tape/accumulation.h"
#include "autograd/tape/tracking.h"
#include "tensor/core/mirror.h"
#include "tensor/core/out_of_memory.h"
#include "tensor/core/shared_memory.h"
#include "tensor/core/shown_layout.h"
#include "tensor/fail.h"
#include "tensor/ops/ops.h"

namespace tandem {

using internal::array_of;

void internal::fail_undefined(const char* op) {
  fail(op,
       ": the tensor is undefined; it is default-constructed, moved from, "
       "or a gradient that has not been computed");
}

void internal::follow_successor(TensorImpl& self) {
  if (std::optional<Array> moved = successor_of(self.array)) {
    self.array = *std::move(moved);
  }
}

void* internal::share_memory(const Tensor& tensor, const char* reason) {
  lay_out_as_shown(array_of(tensor));
  return share_memory(array_of(tensor), reason);
}

void internal::replace_data(const Tensor& leaf, const Tensor& data) {
  TensorImpl& self = impl(leaf);
  Array other = array_of(data);
  const std::lock_guard lock(self.mutex);  // A backward pass may be reading it.
  std::swap(self.array, other);
  if (const auto node = std::exchange(self.accumulator, {}).lock()) {
    note_replaced_data(*node);
  }
  ++self.generation;
  unlink_view(self);
}

size_t internal::readable_count(const Tensor& tensor) {
  const Array& array = array_of(tensor, "to_vector");
  check_fits(array.numel(), array.dtype(), Device::cpu());
  return array.numel();
}

void internal::fail_to_read(const Tensor& tensor) {
  using_host_memory("to_vector", [&] {
    internal::fail_as<OutOfMemoryError>(
        "out of memory: the host has no room for to_vector of a ",
        tensor.dtype(), " ", tensor.shape(), " tensor");
  });
  __builtin_unreachable();
}

Shape internal::shape_of_rank(const Tensor& tensor, size_t rank) {
  const Shape& shape = array_of(tensor, "sizes").shape();
  if (shape.size() != rank) {
    fail("sizes: expected ", rank, " dimensions, but the shape is ", shape);
  }
  return shape;
}

Shape Tensor::shape() const { return array_of(*this, "shape").shape(); }
Shape Tensor::strides() const {
  const internal::Layout shown =
      shown_placement(array_of(*this, "strides")).layout;
  const internal::Layout plain = internal::row_major(shown.shape);
  return (equivalent(shown, plain) ? plain : shown).strides;
}
int64_t Tensor::dim() const {
  return std::ssize(array_of(*this, "dim").shape());
}
int64_t Tensor::numel() const { return array_of(*this, "numel").numel(); }
DType Tensor::dtype() const { return array_of(*this, "dtype").dtype(); }
Device Tensor::device() const { return array_of(*this, "device").device(); }

int64_t Tensor::size(int64_t dim) const {
  const Shape& shape = array_of(*this, "size").shape();
  return shape[internal::wrap_dim("size", dim, shape)];
}

Scalar Tensor::scalar() const {
  const internal::Array& array = array_of(*this, "item");
  if (array.numel() != 1) {
    internal::fail("item: needs exactly one element, but the shape is ",
                   array.shape());
  }
  const DType dtype = internal::widened(array.dtype());
  return internal::visit_dtype(dtype, [&](auto value) {
    download(array, dtype, &value, "item()");
    return Scalar(value);
  });
}

void Tensor::read(DType dtype, void* elements) const {
  download(array_of(*this), dtype, elements, "to_vector()");
}

void* Tensor::share(DType dtype) const {
  const internal::Array& array = array_of(*this, "data_ptr");
  if (array.dtype() != dtype) {
    internal::fail("data_ptr: the tensor is ", array.dtype(), ", not ", dtype);
  }
  return internal::share_memory(*this, "data_ptr()");
}

}  // namespace tandem
