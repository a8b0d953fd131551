// The executables of one compiled function. Plans that differ in a few tasks
// share those of the rest, and so do the steps of a loop within one plan.
#pragma once

#include <memory>
#include <variant>

#include "tensor/device.h"
#include "tensor/ir/kernel_group.h"
#include "tensor/runtime/backend.h"
#include "tensor/runtime/lru_cache.h"

namespace tandem::internal::compiler {

// What one task launches: a kernel, a routine or a group.
using TaskWork = std::variant<Kernel, OpSpec, KernelGroup>;

class ExecutableCache {
 public:
  // A plan keeps its own executables alive, whatever the cache forgets.
  explicit ExecutableCache(size_t max_bytes)
      : cache_(max_bytes, weigh_executable) {}

  // As `Backend::prepare`, unless equal work has been prepared before.
  std::shared_ptr<const Executable> prepare(const TaskWork& work,
                                            Device device);

 private:
  LruCache<Executable> cache_;
};

}  // namespace tandem::internal::compiler
