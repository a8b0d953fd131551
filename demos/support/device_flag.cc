#include "demos/support/device_flag.h"

#include "absl/flags/flag.h"
#include "tandem.h"
#include "tensor/fail.h"

ABSL_FLAG(std::string, device, "auto",
          "Where to compute: cpu, cuda, or auto for CUDA where it works.");

namespace tandem::demos {

Device device_from_flag() {
  const std::string name = absl::GetFlag(FLAGS_device);
  if (name == "cuda") {
    cuda::synchronize();
    return Device::cuda();
  }
  if (name != "auto" && name != "cpu") {
    internal::fail("--device must be auto, cpu or cuda, but is '", name, "'");
  }
  return name == "auto" ? Device::best() : Device::cpu();
}

std::string describe(Device device) {
  return device.is_cpu() ? "cpu"
                         : internal::concat(device, " (",
                                            cuda::get_device_name(device), ")");
}

}  // namespace tandem::demos
