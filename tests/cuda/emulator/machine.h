// What the stand-ins share: contexts, memory and streams.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "cuda/api/driver.h"

namespace tandem::internal::cuda::emulator {

inline constexpr int kDevices = 2;
inline constexpr int64_t kDeviceMemory = int64_t{1} << 30;

// Ends the process unless the rule holds.
void require(bool holds, const char* rule);

struct Work {
  std::string kind;  // A graph's node can be updated only within its kind.
  std::function<void()> run;
};

struct Context {
  struct Allocation {
    std::byte* data;
    size_t bytes;
  };

  // The host address of `bytes` of this device's memory.
  std::byte* resolve(const void* device, size_t bytes, size_t alignment) const;
  template <class T>
  T* resolve(const void* device, int64_t count) const {
    return reinterpret_cast<T*>(resolve(device, count * sizeof(T), sizeof(T)));
  }

  std::map<CUdeviceptr, Allocation> memory;
  // The entry of `memory` that each page last led to. A free empties it.
  mutable std::array<std::pair<CUdeviceptr, Allocation>, 256> recent{};
  int64_t allocated = 0;
};

struct Queue {
  // Checks that the context is current, and returns the stream.
  static Queue& of(CUstream stream);

  void push(Work work);
  void drain();

  Context* context;
  std::vector<Work> waiting;
  std::optional<std::vector<Work>> captured;
  std::thread::id capturer;
  int64_t drains = 0;
};

// Every entry point holds one.
[[nodiscard]] std::unique_lock<std::recursive_mutex> lock_machine();

void set_current_context(Context* context);
Context& current_context();

// For calls that a thread may not make while it captures.
void require_no_capture();
void set_capturing(bool capturing);

// Keeps the 10 bits of mantissa that a tensor core does.
float to_tf32(float value);

}  // namespace tandem::internal::cuda::emulator
