#include "tensor/core/array.h"

#include "tensor/core/bounds.h"
#include "tensor/core/out_of_memory.h"
#include "tensor/runtime/find_backend.h"
#include "tensor/runtime/recycled.h"

namespace tandem::internal {

Array Array::blank(InternedLayout layout, DType dtype, Device device) {
  // Now, and not when it is allocated: a plan may fuse it away.
  const int64_t size = layout.extent();
  check_fits(size, dtype, device);
  auto storage = make_recycled<Storage>(device, dtype, size);
  if (!layout.is_row_major() && layout.numel() == size && size > 0) {
    storage->shown = ShownOrder::row_major(layout);
  }
  return {std::move(storage), std::move(layout), 0};
}

Array Array::upload(const void* elements, const Shape& shape, DType dtype,
                    Device device) {
  Array array = blank(row_major(shape), dtype, device);
  if (array.numel() > 0) {
    backend(device).upload(elements, array.data(), array.storage_->bytes());
    note_uploaded(array, elements);
  }
  return array;
}

Array Array::permute(const Shape& order) const {
  Layout layout;
  for (int64_t d : order) {
    layout.shape.push_back(shape()[d]);
    layout.strides.push_back(strides()[d]);
  }
  return view(layout);
}

Array Array::slice(size_t dim, int64_t start, int64_t length,
                   int64_t step) const {
  Layout layout = *layout_;
  layout.shape[dim] = length;
  layout.strides[dim] *= length > 1 ? step : 1;
  return view(layout, start * strides()[dim]);
}

}  // namespace tandem::internal
