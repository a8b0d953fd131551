// Where a tensor's memory is, and where its kernels run.
#pragma once

#include <iosfwd>

namespace tandem {

class Device {
 public:
  static Device cpu() { return Device(kCpu); }
  static Device cuda(int index = 0);
  static Device best();  // CUDA where it works, else the CPU.

  bool is_cpu() const { return index_ == kCpu; }
  bool is_cuda() const { return !is_cpu(); }
  int index() const { return index_; }  // Which GPU; -1 for the CPU.

  bool operator==(const Device&) const = default;

 private:
  static constexpr int kCpu = -1;

  explicit Device(int index) : index_(index) {}

  int index_;
};

std::ostream& operator<<(std::ostream& out, Device device);

}  // namespace tandem
