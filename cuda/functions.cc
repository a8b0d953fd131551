#include "cuda/functions.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cuda/cubin.h"
#include "cuda/device/sources.h"
#include "tensor/fail.h"
#include "tensor/runtime/cache_folder.h"

namespace tandem::internal::cuda {

Functions::Functions(Stream& stream, Memory& memory, const Nvrtc& nvrtc)
    : stream_(stream),
      memory_(memory),
      nvrtc_(nvrtc),
      disk_(cache_folder() ? *cache_folder() / "kernels" : "") {
  int count = 0;
  TANDEM_CALL(nvrtc_, nvrtcGetNumSupportedArchs, &count);
  std::vector<int> known(count);
  TANDEM_CALL(nvrtc_, nvrtcGetSupportedArchs, known.data());
  if (const Properties& gpu = stream_.properties();
      std::ranges::count(known, gpu.architecture) == 0) {
    fail("CUDA is not available: ", gpu.name, " is sm_", gpu.architecture,
         ", but NVRTC ", nvrtc_version(nvrtc_), " compiles for sm_",
         absl::StrJoin(known, ", sm_"),
         "; set TANDEM_CUDA_PATH to the libraries of another CUDA");
  }
}

CUfunction Functions::find(const std::string& source) {
  const Stream::Lock lock = stream_.lock();
  if (const auto found = loaded_.find(source); found != loaded_.end()) {
    return found->second;
  }
  const std::string cubin = cubin_of(absl::StrCat(kPrelude, source));
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  memory_.with_room([&] {
    TANDEM_CALL(stream_.driver(), cuModuleLoadData, &module, cubin.data());
    TANDEM_CALL(stream_.driver(), cuModuleGetFunction, &function, module,
                "kernel");
  });
  return loaded_[source] = function;
}

std::string Functions::cubin_of(const std::string& source) const {
  const auto options = compile_options(stream_.properties().architecture);
  const std::string key =
      absl::StrCat("NVRTC ", nvrtc_version(nvrtc_), " ",
                   absl::StrJoin(options, " "), "\n", source);
  if (std::optional<std::string> cubin = disk_.find(key)) {
    return *std::move(cubin);
  }
  std::string cubin = compile_cubin(nvrtc_, source, options);
  disk_.store(key, cubin);
  return cubin;
}

}  // namespace tandem::internal::cuda
