// clone, contiguous and to: the same values in new memory.
#include <utility>

#include "autograd/ops/common.h"
#include "autograd/ops/shape/views.h"
#include "tensor/core/mirror.h"
#include "tensor/core/shown_layout.h"
#include "tensor/ops/ops.h"
#include "tensor/runtime/find_backend.h"

namespace tandem {
namespace {

Tensor copy_of(const char* name, const Tensor& input, Array copy) {
  return attach_function(name, {track(input)}, wrap(std::move(copy)),
                         internal::pass_gradient);
}

Array copy_alike(const Array& array, DType dtype) {
  Array result = copy(array, dense_like(array.layout()), dtype);
  show_like(result, array);
  return result;
}

Tensor row_major_copy(const Tensor& x) {
  const Array& array = array_of(x);
  return copy_of("contiguous", x,
                 copy(array, row_major(array.shape()), array.dtype()));
}

}  // namespace

Tensor internal::in_row_major(const Tensor& x) {
  const Array& array = array_of(x, "contiguous");
  return array.interned_layout().is_row_major() ? x : row_major_copy(x);
}

Tensor Tensor::clone() const {
  const Array& array = array_of(*this, "clone");
  return copy_of("clone", *this, copy_alike(array, array.dtype()));
}

Tensor Tensor::contiguous() const {
  const Array& array = array_of(*this, "contiguous");
  const Layout shown = shown_placement(array).layout;
  return equivalent(shown, row_major(shown.shape)) &&
                 !is_tied_snapshot(*array.storage())
             ? *this
             : row_major_copy(*this);
}

Tensor Tensor::to(DType dtype) const {
  const Array& array = array_of(*this, "to");
  return dtype == array.dtype()
             ? *this
             : copy_of("to", *this, copy_alike(array, dtype));
}

Tensor Tensor::to(const Tensor& other) const {
  return to(array_of(other, "to").dtype()).to(other.device());
}

Tensor Tensor::to(Device device) const {
  const Array& array = array_of(*this, "to");
  if (!device.is_meta()) {
    internal::backend(device);  // It throws unless the device works.
  }
  return device == array.device()
             ? *this
             : copy_of("to", *this, copy_to(array, device));
}

Tensor Tensor::pin_memory() const {
  const Array& array = array_of(*this, "pin_memory");
  if (!array.device().is_cpu()) {
    fail("pin_memory: only a CPU tensor can be pinned, but this is on ",
         array.device());
  }
  return is_pinned() ? *this : copy_of("pin_memory", *this, pinned_copy(array));
}

bool Tensor::is_pinned() const {
  const auto& buffer = array_of(*this, "is_pinned").storage()->buffer;
  return buffer != nullptr && buffer->is_pinned();
}

}  // namespace tandem
