// clone, contiguous and to: the same values in new memory.
#include <utility>

#include "autograd/tape/rule_node.h"
#include "autograd/tape/tracking.h"
#include "tensor/copy.h"
#include "tensor/runtime/find_backend.h"

namespace tandem {
namespace {

using internal::Array;
using internal::array_of;
using internal::Layout;

Tensor copy_of(const char* name, const Tensor& input, Array copy) {
  return internal::with_rule(name, {internal::track(input)},
                             internal::wrap(std::move(copy)),
                             internal::kPassGradient);
}

}  // namespace

Tensor Tensor::clone() const {
  const Array& array = array_of(*this, "clone");
  return copy_of("clone", *this,
                 copy(array, dense_like(array.layout()), array.dtype()));
}

Tensor Tensor::contiguous() const {
  const Array& array = array_of(*this, "contiguous");
  const Layout layout = internal::row_major(array.shape());
  return equivalent(array.layout(), layout)
             ? *this
             : copy_of("contiguous", *this, copy(array, layout, array.dtype()));
}

Tensor Tensor::to(DType dtype) const {
  const Array& array = array_of(*this, "to");
  return dtype == array.dtype()
             ? *this
             : copy_of("to", *this,
                       copy(array, dense_like(array.layout()), dtype));
}

Tensor Tensor::to(const Tensor& other) const {
  return to(array_of(other, "to").dtype()).to(other.device());
}

Tensor Tensor::to(Device device) const {
  const Array& array = array_of(*this, "to");
  internal::backend(device);
  return device == array.device()
             ? *this
             : copy_of("to", *this, copy_to(array, device));
}

}  // namespace tandem
