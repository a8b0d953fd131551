// What the stand-ins share: contexts, memory and streams.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "cuda/api/driver.h"
#include "tests/cuda/emulator/emulator.h"

namespace tandem::internal::cuda::emulator {

inline constexpr int kDevices = 2;

const Card& card();
bool is_simulating();  // Whether allocations have no memory behind them.

// Adds 1 to a field of the running counts, if there are any.
void count_call(int64_t Counts::* field);

// Ends the process unless the rule holds.
void require(bool holds, const char* rule);

struct Context {
  struct Allocation {
    bool holds(CUdeviceptr address, size_t count) const {
      return address - start <= bytes && count <= bytes - (address - start);
    }

    CUdeviceptr start;
    size_t bytes;
    std::byte* data;
  };

  // The one that holds all these bytes, or null.
  const Allocation* find(CUdeviceptr address, size_t bytes) const;

  // The host address of `bytes` of this device's memory.
  std::byte* resolve(const void* device, size_t bytes, size_t alignment) const;
  template <class T>
  T* resolve(const void* device, int64_t count) const {
    return reinterpret_cast<T*>(resolve(device, count * sizeof(T), sizeof(T)));
  }

  std::map<CUdeviceptr, Allocation> memory;
  int64_t allocated = 0;
};

// Device memory that a library call, a copy or a fill uses.
struct Operand {
  const void* address;
  int64_t bytes;  // That it moves. 0 for a workspace.
  bool is_written = false;
};

// The allocations that some work used, by their starts, and whether it wrote to
// each.
using Footprint = std::map<CUdeviceptr, bool>;

struct KernelCall;

struct Work {
  Footprint perform(const Context& context) const;

  std::string kind;  // A graph's node can be updated only within its kind.
  std::function<void()> run;
  // They are what count() counts, and what a graph's edges must order.
  std::vector<Operand> operands;
  bool is_misaligned_matmul = false;  // As Counts defines it.
  // A kernel has this in place of `run` and `operands`.
  std::shared_ptr<const KernelCall> kernel;
};

// Adds it to the running counts, if there are any.
void count_work(const Work& work);

struct Queue {
  // Checks that the context is current, and returns the stream.
  static Queue& of(CUstream stream);

  void push(Work work);
  void drain();  // For a host that waits.
  void perform_waiting();

  Context* context;
  std::vector<Work> waiting;
  std::optional<std::vector<Work>> captured;
  std::thread::id capturer;
  int64_t drains = 0;
  int64_t collectives = 0, collectives_done = 0;  // NCCL's.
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
