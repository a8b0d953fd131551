#include <vector>

#include "tensor/core/apply.h"
#include "tensor/core/bounds.h"
#include "tensor/core/out_of_memory.h"
#include "tensor/core/shared_memory.h"
#include "tensor/core/shown_layout.h"
#include "tensor/ops/ops.h"
#include "tensor/runtime/find_backend.h"
#include "tensor/runtime/recorder.h"
#include "tensor/runtime/thread_state.h"

namespace tandem::internal {
namespace {

// The elements as one dense vector, in the order that they lie in.
Array in_memory_order(const Array& array) {
  return with_layout(array, dense_like(array.layout()))
      .view(row_major({array.numel()}));
}

// Has the elements computed, for the host. `reader` names the graph break.
void prepare_to_read(const Array& array, const char* reader) {
  array.storage()->check_access(/*reads=*/true);
  if (array.numel() == 0) {
    return;
  }
  note_host_read();
  if (array.storage()->pending()) {
    current_recorder()->interrupt(reader);
  }
}

}  // namespace

void initialize(const Array& target, Operand source) {
  apply({Op::kCopy, target.dtype(), {&source, 1}, target});
}

Array full(const Layout& layout, Scalar value, DType dtype, Device device) {
  Array result = Array::blank(layout, dtype, device);
  initialize(result, value);
  return result;
}

Array iota(const Shape& shape, DType dtype, Device device) {
  Array result = Array::blank(row_major(shape), dtype, device);
  apply({Op::kIota, dtype, {}, result});
  note_bounds(result, 0, result.numel() - 1);
  return result;
}

Array copy(const Array& array, const Layout& layout, DType dtype) {
  Array result = Array::blank(layout, dtype, array.device());
  initialize(result, array);
  note_copied(result, array);
  return result;
}

Array copy_to(const Array& array, Device device) {
  if (device.is_meta()) {
    Array result =
        Array::blank(dense_like(array.layout()), array.dtype(), device);
    show_like(result, array);
    return result;
  }
  check_fits(array.numel(), array.dtype(), Device::cpu());
  const Array flat = in_memory_order(array);
  constexpr const char* kName = "a copy to another device";
  std::vector<std::byte> staged;
  const void* elements = nullptr;
  if (flat.device().is_cpu() && flat.numel() > 0 && !has_foreign_bools(&flat)) {
    prepare_to_read(flat, kName);
    elements = flat.data();
  } else {
    using_host_memory(
        kName, [&] { staged.resize(array.numel() * size_of(array.dtype())); });
    download(flat, array.dtype(), staged.data(), kName);
    elements = staged.data();
  }
  Array result = Array::upload(elements, flat.shape(), array.dtype(), device)
                     .view(dense_like(array.layout()));
  show_like(result, array);
  return result;
}

Array pinned_copy(const Array& array) {
  Array result =
      Array::blank(dense_like(array.layout()), array.dtype(), Device::cpu());
  Storage& storage = *result.storage();
  storage.buffer = make_recycled<Buffer>(pinned_allocator(), storage.bytes());
  download(in_memory_order(array), array.dtype(), storage.data(), "pin_memory");
  show_like(result, array);
  return result;
}

void download(const Array& array, DType dtype, void* elements,
              const char* reader) {
  prepare_to_read(array, reader);
  if (array.numel() == 0) {
    return;
  }
  const RecorderScope eager(nullptr);
  const Layout layout = row_major(array.shape());
  const Array flat = dtype == array.dtype() && !has_foreign_bools(&array)
                         ? with_layout(array, layout)
                         : copy(array, layout, dtype);
  backend(flat.device())
      .download(flat.data(), elements, flat.numel() * size_of(dtype));
}

Array with_layout(const Array& array, const Layout& layout) {
  return equivalent(array.layout(), layout)
             ? array
             : copy(array, layout, array.dtype());
}

}  // namespace tandem::internal
