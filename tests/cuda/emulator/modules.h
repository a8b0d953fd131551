// Loaded kernels. A "cubin" here is its own source, which the host's compiler
// builds when a kernel first has to run, along with all others that wait.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "tests/cuda/emulator/machine.h"
#include "tests/cuda/emulator/shim.h"

namespace tandem::internal::cuda::emulator {

struct Module {
  static Module& load(std::string_view cubin, const Context& context);

  // Compiles it if need be.
  void (*entry(Runtime* runtime))(const void* arguments);

  std::string source;  // Without the prelude.
  const Context* context;
  size_t argument_bytes;

  void (*compiled)(const void* arguments) = nullptr;
  bool is_loaded = true;
};

}  // namespace tandem::internal::cuda::emulator
