// The part of NVRTC that Tandem calls.
#pragma once

#include <nvrtc.h>

#include "cuda/api/table.h"

#define TANDEM_NVRTC_FUNCTIONS(F)                                        \
  F(nvrtcCompileProgram)                                                 \
  F(nvrtcCreateProgram)                                                  \
  F(nvrtcDestroyProgram)                                                 \
  F(nvrtcGetCUBIN)                                                       \
  F(nvrtcGetCUBINSize)                                                   \
  F(nvrtcGetErrorString) F(nvrtcGetProgramLog) F(nvrtcGetProgramLogSize) \
      F(nvrtcGetNumSupportedArchs) F(nvrtcGetSupportedArchs) F(nvrtcVersion)

namespace tandem::internal::cuda {

struct Nvrtc {
  void check(nvrtcResult status, const char* call) const;

  TANDEM_NVRTC_FUNCTIONS(TANDEM_TABLE_ENTRY)
};

}  // namespace tandem::internal::cuda
