// Where a tensor's memory is, and where its kernels run.
#pragma once

#include <cstdint>
#include <iosfwd>

namespace tandem {

enum class DeviceType : uint8_t { kCpu, kCuda, kMeta };

class Device {
 public:
  static Device cpu() { return {DeviceType::kCpu, -1}; }
  static Device cuda(int index = 0);
  static Device best();  // CUDA where it works, else the CPU.
  // A tensor here has a shape and a type, but no values, and takes no memory.
  static Device meta() { return {DeviceType::kMeta, -2}; }

  DeviceType type() const { return type_; }
  bool is_cpu() const { return type_ == DeviceType::kCpu; }
  bool is_cuda() const { return type_ == DeviceType::kCuda; }
  bool is_meta() const { return type_ == DeviceType::kMeta; }
  int index() const { return index_; }  // Which GPU; -1 for the CPU.

  bool operator==(const Device&) const = default;

 private:
  Device(DeviceType type, int index) : type_(type), index_(index) {}

  DeviceType type_;
  int index_;
};

std::ostream& operator<<(std::ostream& out, Device device);

namespace internal {

// A device as one small number, for the keys of caches, and back.
inline int device_code(Device device) { return device.index(); }
inline Device device_with_code(int code) {
  return code >= 0    ? Device::cuda(code)
         : code == -1 ? Device::cpu()
                      : Device::meta();
}

}  // namespace internal
}  // namespace tandem
