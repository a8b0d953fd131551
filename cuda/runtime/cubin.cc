#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "cuda/runtime/functions.h"
#include "tensor/fail.h"

namespace tandem::internal::cuda {

std::vector<std::string> compile_options(int architecture) {
  // A fused kernel must round as the ops that it replaces do.
  return {concat("--gpu-architecture=sm_", architecture), "--std=c++17",
          "--fmad=false"};
}

std::string nvrtc_version(const Nvrtc& nvrtc) {
  int major = 0;
  int minor = 0;
  TANDEM_CALL(nvrtc, nvrtcVersion, &major, &minor);
  return concat(major, ".", minor);
}

std::string compile_cubin(const Nvrtc& nvrtc, const std::string& source,
                          const std::vector<std::string>& options) {
  nvrtcProgram program = nullptr;
  TANDEM_CALL(nvrtc, nvrtcCreateProgram, &program, source.c_str(), "kernel.cu",
              0, nullptr, nullptr);
  const absl::Cleanup destroy = [&] { nvrtc.nvrtcDestroyProgram(&program); };
  std::vector<const char*> flags;
  flags.reserve(options.size());
  for (const std::string& option : options) {
    flags.push_back(option.c_str());
  }
  const nvrtcResult status =
      nvrtc.nvrtcCompileProgram(program, flags.size(), flags.data());
  size_t size = 0;
  if (status != NVRTC_SUCCESS) {
    TANDEM_CALL(nvrtc, nvrtcGetProgramLogSize, program, &size);
    std::vector<char> log(size + 1);
    TANDEM_CALL(nvrtc, nvrtcGetProgramLog, program, log.data());
    fail("NVRTC ", nvrtc_version(nvrtc), " cannot compile a kernel with ",
         absl::StrJoin(options, " "), ": ", nvrtc.nvrtcGetErrorString(status),
         "\n", log.data());
  }
  TANDEM_CALL(nvrtc, nvrtcGetCUBINSize, program, &size);
  std::string cubin(size, '\0');
  TANDEM_CALL(nvrtc, nvrtcGetCUBIN, program, cubin.data());
  return cubin;
}

}  // namespace tandem::internal::cuda
