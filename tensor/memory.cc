#include "tensor/memory.h"

#include "tensor/core/out_of_memory.h"
#include "tensor/fail.h"
#include "tensor/runtime/find_backend.h"

namespace tandem {

MemoryStats memory_stats(Device device) {
  return internal::backend(device).allocator().stats();
}

void reset_peak_memory(Device device) {
  internal::backend(device).allocator().reset_peak();
}

void internal::check_fits(int64_t count, DType dtype, Device device) {
  const int64_t total =
      device.is_meta() ? INT64_MAX / 8 : backend(device).total_memory();
  if (count > total || count * size_of(dtype) > total) {
    internal::fail_as<OutOfMemoryError>(
        "out of memory: cannot allocate ", count * size_of(dtype),
        " bytes for ", count, " ", dtype, " elements; device ", device, " has ",
        total, " bytes in all");
  }
}

}  // namespace tandem
