// Loaded kernels. A "cubin" here is its own source. The real NVRTC compiles it
// to PTX when it first has to run, along with others that wait.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tensor/error.h"
#include "tests/cuda/emulator/machine.h"
#include "tests/cuda/ptx/interpreter.h"

namespace tandem::internal::cuda::emulator {

struct Module {
  static Module& load(std::string_view cubin, const Context& context);

  ptx::Program& program();  // Compiles it if need be.

  std::string source;  // Without the prelude.
  const Context* context;
  size_t argument_bytes;

  std::optional<ptx::Program> compiled;
  bool is_loaded = true;
};

struct KernelCall {
  Footprint run() const;
  ptx::Grid grid() const;

  // Ends the process with the interpreter's error and the kernel's source.
  void stop(const Error& error) const;

  Module* module;
  ptx::Grid::Size blocks, threads;
  std::vector<int64_t> arguments;
};

}  // namespace tandem::internal::cuda::emulator
