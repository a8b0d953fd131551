// The launches that a Profiler has timed.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "tensor/device.h"
#include "tensor/runtime/backend.h"

namespace tandem::internal {

// A convolution counts the arithmetic of its definition, whatever runs, and an
// operand counts each of its bytes once.
struct Work {
  explicit Work(const Kernel& kernel);
  explicit Work(const KernelGroup& group);
  explicit Work(const OpSpec& spec);

  std::string name;
  int64_t flops = 0;
  int64_t bytes = 0;
};

int64_t flops_of(const OpSpec& spec);  // Of a routine; 0 unless a product.

class Timeline {
 public:
  using Clock = std::chrono::steady_clock;

  struct Total {
    int64_t launches = 0;
    double seconds = 0, flops = 0, bytes = 0;
  };
  struct Event {
    const std::string* name;
    double start, seconds;
  };

  // It is its thread's for as long as it lives.
  Timeline();
  Timeline(const Timeline&) = delete;
  ~Timeline();
  static Timeline* current();

  void run(const Work& work, Device device, const Executable& executable,
           std::span<void* const> operands);

  const std::map<std::string, Total>& totals() const { return totals_; }
  const std::vector<Event>& events() const { return events_; }
  double seconds() const;  // Since it began.

 private:
  Timeline* previous_;
  Clock::time_point start_ = Clock::now();
  std::map<std::string, Total> totals_;
  std::vector<Event> events_;
};

}  // namespace tandem::internal
