// Compiles CUDA source to machine code with NVRTC.
#pragma once

#include <string>
#include <vector>

#include "cuda/api/nvrtc.h"

namespace tandem::internal::cuda {

// The options that Tandem's kernels need, for `architecture` (90 is sm_90).
std::vector<std::string> compile_options(int architecture);

std::string nvrtc_version(const Nvrtc& nvrtc);

// Throws with the compiler's log.
std::string compile_cubin(const Nvrtc& nvrtc, const std::string& source,
                          const std::vector<std::string>& options);

}  // namespace tandem::internal::cuda
