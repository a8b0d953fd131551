// The kernels that a GPU has loaded. Sizes are arguments and not source, so
// there are few. If they outgrow their budget all the same, those that no
// executable holds are unloaded. Thread-safe.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "cuda/api/libraries.h"
#include "cuda/api/nvrtc.h"
#include "cuda/runtime/disk_cache.h"
#include "cuda/runtime/memory.h"
#include "cuda/runtime/stream.h"

namespace tandem::internal::cuda {

// A kernel stays loaded while this is held.
using Function = std::shared_ptr<const CUfunction>;

class Functions {
 public:
  static constexpr size_t kMaxBytes = 128 << 20;  // Of sources and cubins.

  // Throws if NVRTC cannot compile for this GPU.
  Functions(Stream& stream, Memory& memory, const Nvrtc& nvrtc,
            size_t max_bytes = kMaxBytes);

  // Returns the function `kernel` that `source` defines after kPrelude. Tries
  // the loaded modules, then the disk cache, and then compiles with NVRTC.
  Function find(const std::string& source);

  // Says that `source` will be asked for. When `find` next has to compile, it
  // compiles all such sources, in parallel.
  void announce(const std::string& source);

 private:
  struct Loaded {
    CUmodule module;
    Function function;
    size_t bytes;
  };

  std::string cubin_of(const std::string& source) const;
  Function load(const std::string& source, const std::string& cubin);
  void unload_unused();

  Stream& stream_;
  Memory& memory_;
  const Nvrtc& nvrtc_;
  DiskCache disk_;
  absl::flat_hash_map<std::string, Loaded> loaded_;
  absl::flat_hash_set<std::string> announced_;
  const size_t max_bytes_;
  size_t bytes_ = 0;
};

// A kernel that is announced now, and found when it is first run. A plan
// prepares all its work before it runs any, so its kernels compile together.
class LazyFunction {
 public:
  LazyFunction() = default;
  LazyFunction(Functions& functions, std::string source);

  CUfunction get() const;  // The caller holds the stream's lock.

 private:
  Functions* functions_ = nullptr;
  mutable std::string source_;
  mutable Function function_;
};

// The options that Tandem's kernels need, for `architecture` (90 is sm_90).
std::vector<std::string> compile_options(int architecture);

std::string nvrtc_version(const Nvrtc& nvrtc);

// Compiles CUDA source to machine code. On failure, throws with NVRTC's log.
std::string compile_cubin(const Nvrtc& nvrtc, const std::string& source,
                          const std::vector<std::string>& options);

}  // namespace tandem::internal::cuda
