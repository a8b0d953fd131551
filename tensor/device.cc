#include "tensor/device.h"

#include <ostream>

#include "tensor/fail.h"

namespace tandem {

Device Device::cuda(int index) {
  if (index < 0) {
    internal::fail("Device::cuda: index ", index, " is negative");
  }
  return {DeviceType::kCuda, index};
}

std::ostream& operator<<(std::ostream& out, Device device) {
  return device.is_cuda() ? out << "cuda:" << device.index()
                          : out << (device.is_cpu() ? "cpu" : "meta");
}

}  // namespace tandem
