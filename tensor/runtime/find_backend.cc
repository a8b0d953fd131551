#include "tensor/runtime/find_backend.h"

#include <bit>

#include "tensor/cpu/backend.h"
#include "tensor/cpu_settings.h"
#include "tensor/fail.h"

namespace tandem {

// cuda/backend.cc defines these. They are weak, and so null in a program
// without that package, such as the tests of this one.
namespace internal::cuda {
[[gnu::weak]] Backend& find_backend(Device device);
[[gnu::weak]] Allocator& pinned_allocator();
}  // namespace internal::cuda

internal::Backend& internal::backend(Device device) {
  switch (device.type()) {
    case DeviceType::kCpu:
      return cpu::backend();
    case DeviceType::kCuda:
      if (&cuda::find_backend == nullptr) {
        fail("CUDA is not available: this program was linked without //cuda");
      }
      return cuda::find_backend(device);
    case DeviceType::kMeta:
      fail(
          "a tensor on the device meta has no values; give its module some "
          "with load_state_dict() and `assign`, or with to_empty()");
  }
  __builtin_unreachable();
}

internal::Allocator& internal::pinned_allocator() {
  if (&cuda::pinned_allocator == nullptr) {
    fail("CUDA is not available: this program was linked without //cuda");
  }
  return cuda::pinned_allocator();
}

int64_t internal::settings_code() {
  return std::bit_cast<uint16_t>(tandem::cpu::settings()) |
         static_cast<int64_t>(get_default_dtype()) << 16;
}

void internal::fail_declined(const OpSpec& routine, Device device) {
  fail(info(routine.op).name, ": not implemented for ", routine.dtype, " on ",
       device);
}

Device Device::best() {
  try {
    internal::backend(cuda());
    return cuda();
  } catch (const Error&) {
    return cpu();
  }
}

}  // namespace tandem
