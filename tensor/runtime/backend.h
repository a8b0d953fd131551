// What a device must provide. A back end sees kernels and routines, never
// tensors, and cannot tell eager work from compiled.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "absl/functional/function_ref.h"
#include "tensor/ir/kernel.h"
#include "tensor/ir/op_spec.h"
#include "tensor/runtime/allocator.h"
#include "tensor/runtime/device_limits.h"

namespace tandem::internal {

// Work that is ready to run, on any number of threads at once.
class Executable {
 public:
  virtual ~Executable() = default;

  // Takes a pointer for each input and then for each output. An array's points
  // to its first element on the device, and a scalar's to its value on the
  // host.
  virtual void run(std::span<void* const> operands) const = 0;

  // Host memory that this keeps beyond the usual, for caches to count: a table,
  // or a library's generated code.
  virtual size_t bytes() const { return 0; }
};

// About what a cache keeps for an executable whose description is `key`.
inline size_t weigh_executable(const Key& key, const Executable& executable) {
  constexpr size_t kFixed = 512;
  constexpr size_t kPerWord = 48;
  return kFixed + kPerWord * key.size() + executable.bytes();
}

// Stands between a plan and the device, to profit from work that repeats, as
// CUDA graphs do.
class Replayer {
 public:
  virtual ~Replayer() = default;

  // Calls `work`, which runs the same executables on every call.
  virtual void run(absl::FunctionRef<void()> work) = 0;
};

// Checks of data that a device makes by itself, so that the host need not wait
// for each.
class CheckQueue {
 public:
  virtual ~CheckQueue() = default;

  // Takes the place of check.run(operands).
  virtual void add(const Executable& check,
                   std::span<void* const> operands) = 0;

  // Waits for the device, and says whether any of those would have thrown.
  virtual bool any_failed() = 0;
};

class Backend {
 public:
  virtual ~Backend() = default;

  virtual Allocator& allocator() = 0;
  virtual int64_t total_memory() const = 0;  // In bytes.
  virtual void upload(const void* host, void* device, int64_t bytes) = 0;
  virtual void copy(const void* from, void* to, int64_t bytes) = 0;
  virtual void download(const void* device, void* host, int64_t bytes) = 0;
  virtual void synchronize() {}  // Waits for work that runs later.

  virtual std::unique_ptr<Executable> prepare(const Kernel& kernel) = 0;
  // Returns null to decline a routine, or these types or layouts of it. The
  // routine's composite then runs in its place.
  virtual std::unique_ptr<Executable> prepare(const OpSpec& routine) = 0;
  // The group keeps within `limits()`.
  virtual std::unique_ptr<Executable> prepare(const KernelGroup& group) = 0;

  virtual const DeviceLimits& limits() const = 0;

  // Whether to offer this back end a routine in a half type. If not, or if it
  // declines, the routine reaches it widened, unless it only moves elements.
  virtual bool takes_halves(Op routine) const = 0;

  // Whether a compiled call should leave its checks of data to a queue.
  virtual bool defers_checks() const { return false; }
  virtual std::unique_ptr<CheckQueue> make_check_queue() { return nullptr; }

  // Null if the device gains nothing from replaying a plan.
  virtual std::unique_ptr<Replayer> make_replayer() { return nullptr; }
};

}  // namespace tandem::internal
