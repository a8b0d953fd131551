// The executables of one compiled function. Plans that differ in a few tasks
// share those of the rest, and so do the steps of a loop within one plan.
#pragma once

#include <memory>

#include "tensor/device.h"
#include "tensor/ir/kernel_group.h"
#include "tensor/runtime/backend.h"
#include "tensor/runtime/lru_cache.h"

namespace tandem::internal::compiler {

class ExecutableCache {
 public:
  // A plan keeps its own executables alive, whatever the cache forgets.
  explicit ExecutableCache(size_t max_bytes);

  // As `Backend::prepare`, unless equal work has been prepared before.
  std::shared_ptr<const Executable> prepare(const Kernel& kernel,
                                            Device device);
  std::shared_ptr<const Executable> prepare(const OpSpec& routine,
                                            Device device);
  std::shared_ptr<const Executable> prepare(const KernelGroup& group,
                                            Device device);

 private:
  LruCache<Executable> cache_;
};

}  // namespace tandem::internal::compiler
