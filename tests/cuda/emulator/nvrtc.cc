// NVRTC, whose "cubin" is the source after the prelude. modules.h calls the
// real one.
#include "cuda/api/nvrtc.h"

#include <algorithm>
#include <cstring>
#include <span>
#include <string>
#include <string_view>

#include "cuda/device/sources.h"
#include "tests/cuda/emulator/machine.h"

using tandem::internal::cuda::kPrelude;
using tandem::internal::cuda::emulator::require;

namespace {

struct Program {
  std::string source;
  bool compiled = false;
};

Program& program_of(nvrtcProgram program) {
  return *reinterpret_cast<Program*>(program);
}

}  // namespace

// No real NVRTC has this version, so the two never share a cached kernel.
nvrtcResult nvrtcVersion(int* major, int* minor) {
  *major = *minor = 0;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetNumSupportedArchs(int* count) {
  *count = 1;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int* architectures) {
  *architectures = 90;
  return NVRTC_SUCCESS;
}

const char* nvrtcGetErrorString(nvrtcResult /*result*/) {
  return "an NVRTC error";
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source,
                               const char* /*name*/, int header_count,
                               const char* const* /*headers*/,
                               const char* const* /*names*/) {
  require(header_count == 0, "a source must be whole");
  require(std::string_view(source).starts_with(kPrelude),
          "a source must start with the prelude");
  *program =
      reinterpret_cast<nvrtcProgram>(new Program{source + kPrelude.size()});
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  delete &program_of(*program);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count,
                                const char* const* options) {
  const auto has = [&](std::string_view option) {
    return std::ranges::count(std::span(options, count), option) == 1;
  };
  require(has("--gpu-architecture=sm_90"),
          "a cubin must be for the device's architecture");
  require(has("--fmad=false"),
          "the interpreter cannot contract multiplies and adds, as ptxas may");
  program_of(program).compiled = true;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram /*program*/, size_t* size) {
  *size = 1;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram /*program*/, char* log) {
  *log = '\0';
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* size) {
  require(program_of(program).compiled, "a program must be compiled first");
  *size = program_of(program).source.size() + 1;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* cubin) {
  const std::string& source = program_of(program).source;
  std::memcpy(cubin, source.c_str(), source.size() + 1);
  return NVRTC_SUCCESS;
}
