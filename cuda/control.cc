#include "cuda/control.h"

#include "cuda/backend.h"
#include "tensor/error.h"

namespace tandem::cuda {

bool is_available() { return device_count() > 0; }

int device_count() {
  try {
    return internal::cuda::count_gpus();
  } catch (const Error&) {
    return 0;
  }
}

std::string get_device_name(Device device) {
  return internal::cuda::gpu(device).stream.properties().name;
}

void synchronize(Device device) {
  internal::cuda::gpu(device).stream.synchronize();
}

void empty_cache(Device device) {
  internal::cuda::gpu(device).memory.allocator().empty_cache();
}

}  // namespace tandem::cuda
