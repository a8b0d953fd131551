#include "tensor/backends.h"

#include "tensor/cpu/backend.h"
#include "tensor/fail.h"
#include "tensor/memory.h"

namespace tandem {

internal::Backend& internal::backend(Device device) {
  if (!device.is_cpu()) {
    fail("device ", device,
         " is not available: this version of Tandem has no CUDA back end");
  }
  return cpu::backend();
}

Device Device::best() { return cpu(); }

MemoryStats memory_stats(Device device) {
  return internal::backend(device).allocator().stats();
}

void reset_peak_memory(Device device) {
  internal::backend(device).allocator().reset_peak();
}

}  // namespace tandem
