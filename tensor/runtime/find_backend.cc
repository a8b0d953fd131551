#include "tensor/runtime/find_backend.h"

#include "tensor/cpu/backend.h"
#include "tensor/fail.h"
#include "tensor/memory.h"

namespace tandem {

namespace {

internal::Backend& (*find_cuda)(Device) = nullptr;

}  // namespace

internal::Backend& internal::backend(Device device) {
  if (device.is_cpu()) {
    return cpu::backend();
  }
  if (find_cuda == nullptr) {
    fail("CUDA is not available: this program was linked without //cuda");
  }
  return find_cuda(device);
}

void internal::install_cuda(Backend& (*find)(Device)) { find_cuda = find; }

void internal::fail_declined(const OpSpec& routine, Device device) {
  fail(info(routine.op).name, ": not implemented for ", routine.dtype, " on ",
       device);
}

void internal::keep_work_on_this_thread() { cpu::use_one_thread(); }

void internal::check_fits(int64_t count, DType dtype, Device device) {
  const int64_t total = backend(device).total_memory();
  if (count > total / size_of(dtype)) {
    fail("out of memory: cannot allocate ", count * size_of(dtype),
         " bytes for ", count, " ", dtype, " elements; device ", device,
         " has ", total, " bytes in all");
  }
}

Device Device::best() {
  try {
    internal::backend(cuda());
    return cuda();
  } catch (const Error&) {
    return cpu();
  }
}

MemoryStats memory_stats(Device device) {
  return internal::backend(device).allocator().stats();
}

void reset_peak_memory(Device device) {
  internal::backend(device).allocator().reset_peak();
}

}  // namespace tandem
