#include "tensor/core/array.h"

#include "tensor/core/bounds.h"
#include "tensor/core/out_of_memory.h"
#include "tensor/core/storage.h"
#include "tensor/fail.h"
#include "tensor/runtime/find_backend.h"
#include "tensor/runtime/recorder.h"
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
  if (array.numel() > 0 && !device.is_meta()) {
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

ShownOrder ShownOrder::of(const InternedLayout& held, const Layout& shown) {
  if (equivalent(*held, shown)) {
    return {};
  }
  ShownOrder order{held};
  for (int shift = 0; const int64_t dim : memory_order(shown)) {
    order.dims |= static_cast<uint64_t>(dim) << shift;
    shift += 4;
  }
  return order;
}

Layout ShownOrder::layout() const {
  Shape order;
  for (size_t i = 0; i < held->shape.size(); ++i) {
    order.push_back(static_cast<int64_t>(dims >> 4 * i & 15));
  }
  return dense(held->shape, order);
}

void Storage::check_access(bool reads) const {
  const Recorder* owner = recorder.load(std::memory_order_acquire);
  if (owner != nullptr && owner != current_recorder()) {
    fail(
        "this tensor is still being computed by a compiled call on another "
        "thread; use it after that call has returned");
  }
  if (reads && failure != nullptr) {
    fail(
        "this tensor has no value, because the compiled call that was to "
        "make it failed: ",
        *failure);
  }
  if (outdated) {
    fail("unfold() or view() had to copy to make this tensor, and ",
         last_writer,
         " has since changed the original. Call it again after the change, or "
         "clone() its result before");
  }
}

std::byte* Storage::data() {
  if (buffer == nullptr) {
    buffer = make_recycled<Buffer>(backend(device).allocator(), bytes());
  }
  return buffer->data();
}

}  // namespace tandem::internal
