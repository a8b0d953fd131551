// The part of NVRTC that Tandem calls.
#pragma once

#include <nvrtc.h>

#include "cuda/api/table.h"

// clang-format off
#define TANDEM_NVRTC_FUNCTIONS(F) \
  F(nvrtcCompileProgram) F(nvrtcCreateProgram) F(nvrtcDestroyProgram) \
  F(nvrtcGetCUBIN) F(nvrtcGetCUBINSize) F(nvrtcGetErrorString) \
  F(nvrtcGetNumSupportedArchs) F(nvrtcGetProgramLog) F(nvrtcGetProgramLogSize) \
  F(nvrtcGetSupportedArchs) F(nvrtcVersion)
// clang-format on

namespace tandem::internal::cuda {

struct Nvrtc {
  void check(nvrtcResult status, const char* call) const;

  TANDEM_NVRTC_FUNCTIONS(TANDEM_TABLE_ENTRY)
};

}  // namespace tandem::internal::cuda
