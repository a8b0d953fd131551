// The kernels that a GPU has loaded. Sizes are arguments and not source, so
// there are few, and they are kept for good. Thread-safe.
#pragma once

#include <string>

#include "absl/container/flat_hash_map.h"
#include "cuda/api/libraries.h"
#include "cuda/disk_cache.h"
#include "cuda/memory.h"
#include "cuda/stream.h"

namespace tandem::internal::cuda {

class Functions {
 public:
  // Throws if NVRTC cannot compile for this GPU.
  Functions(Stream& stream, Memory& memory, const Nvrtc& nvrtc);

  // `source` follows the prelude, and defines `kernel`. It comes from memory,
  // else from the disk, else from the compiler.
  CUfunction find(const std::string& source);

 private:
  std::string cubin_of(const std::string& source) const;

  Stream& stream_;
  Memory& memory_;
  const Nvrtc& nvrtc_;
  DiskCache disk_;
  absl::flat_hash_map<std::string, CUfunction> loaded_;
};

}  // namespace tandem::internal::cuda
