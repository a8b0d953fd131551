#include "tests/cuda/emulator/modules.h"

#include <dlfcn.h>

#include <algorithm>
#include <deque>
#include <span>
#include <thread>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "cuda/device/sources.h"
#include "cuda/runtime/functions.h"
#include "tensor/error.h"
#include "tests/cuda/ptx/decoder.h"

namespace tandem::internal::cuda::emulator {
namespace {

// Starting a program takes NVRTC longer than compiling a kernel does.
constexpr size_t kKernelsPerProgram = 40;

void (*source_editor)(std::string& source) = nullptr;

std::deque<Module>& modules() {
  static absl::NoDestructor<std::deque<Module>> all;
  return *all;
}

// The real NVRTC, but with PTX for its "cubin".
const Nvrtc& ptx_compiler() {
  static const Nvrtc compiler = [] {
    Nvrtc table = load_nvrtc(CUDA_VERSION);
    void* library = dlopen(
        file_of(reinterpret_cast<const void*>(table.nvrtcVersion)).c_str(),
        RTLD_LAZY);
    table.nvrtcGetCUBIN =
        reinterpret_cast<decltype(&nvrtcGetPTX)>(dlsym(library, "nvrtcGetPTX"));
    table.nvrtcGetCUBINSize = reinterpret_cast<decltype(&nvrtcGetPTXSize)>(
        dlsym(library, "nvrtcGetPTXSize"));
    return table;
  }();
  return compiler;
}

std::string compile_to_ptx(std::string source) {
  source.insert(0, kPrelude);
  if (source_editor != nullptr) {
    source_editor(source);
  }
  std::vector<std::string> options = compile_options(90);
  // For a virtual architecture it stops before ptxas.
  std::ranges::replace(options, std::string("--gpu-architecture=sm_90"),
                       std::string("--gpu-architecture=compute_90"));
  options.emplace_back("--disable-warnings");
  return compile_cubin(ptx_compiler(), source, options);
}

void compile_together(std::span<Module* const> batch) {
  std::vector<std::string> sources;
  for (const Module* module : batch) {
    sources.push_back(module->source);
  }
  try {
    const std::string text = compile_to_ptx(join_sources(sources));
    const ptx::syntax::Module parsed = ptx::parse(text);
    for (size_t i = 0; i < batch.size(); ++i) {
      batch[i]->compiled = ptx::decode(parsed, absl::StrCat("kernel", i));
    }
  } catch (const Error& error) {
    require(false, error.what());
  }
}

// Kernels tend to run in the order in which they were loaded, so those after
// `first` are compiled with it: a program's worth for each core.
void compile_from(const Module& first) {
  const size_t most =
      kKernelsPerProgram * std::max(std::thread::hardware_concurrency(), 1U);
  std::vector<Module*> waiting;
  for (Module& module : modules()) {
    if ((&module == &first || !waiting.empty()) && !module.compiled &&
        waiting.size() < most) {
      waiting.push_back(&module);
    }
  }
  std::vector<std::jthread> compilers;
  for (size_t i = 0; i < waiting.size(); i += kKernelsPerProgram) {
    compilers.emplace_back(
        compile_together,
        std::span(waiting).subspan(
            i, std::min(kKernelsPerProgram, waiting.size() - i)));
  }
}

// A device's memory, which notes the allocations that a kernel uses.
class WatchedMemory final : public ptx::DeviceMemory {
 public:
  explicit WatchedMemory(const Context& context) : context_(context) {}

  std::byte* find(uint64_t address, size_t bytes, bool writes) override {
    const Context::Allocation*& block = writes ? last_written_ : last_read_;
    if (block == nullptr || !block->holds(address, bytes)) {
      block = context_.find(address, bytes);
      if (block == nullptr) {
        return nullptr;
      }
      footprint[block->start] |= writes;
    }
    return block->data + (address - block->start);
  }

  Footprint footprint;

 private:
  const Context& context_;
  const Context::Allocation* last_read_ = nullptr;
  const Context::Allocation* last_written_ = nullptr;
};

}  // namespace

// A launch must copy the arguments before the kernel is compiled, so their size
// is read off the source here, and confirmed by the interpreter later.
Module& Module::load(std::string_view cubin, const Context& context) {
  const std::vector<std::string_view> around_fields =
      absl::StrSplit(cubin, "alignas(8)");
  const std::pair<std::string, std::string> around_array =
      absl::StrSplit(cubin, "Int64 words[");  // A shared launch has just that.
  const size_t words = around_array.second.empty()
                           ? around_fields.size() - 1
                           : std::stoul(around_array.second);
  return modules().emplace_back(std::string(cubin), &context, 8 * words);
}

ptx::Program& Module::program() {
  if (!compiled) {
    compile_from(*this);
  }
  return *compiled;
}

ptx::Grid KernelCall::grid() const {
  return {blocks, threads, std::as_bytes(std::span(arguments))};
}

Footprint KernelCall::run() const {
  require(module->is_loaded,
          "a module must stay loaded until its kernels have run");
  WatchedMemory memory(*module->context);
  try {
    ptx::Interpreter interpreter(module->program(), grid(), memory);
    interpreter.run_all_blocks();
    if (interpreter.wrote_globals()) {  // Launches of one kernel share them.
      memory.footprint[address_of(module)] = true;
    }
  } catch (const Error& error) {
    stop(error);
  }
  return std::move(memory.footprint);
}

void KernelCall::stop(const Error& error) const {
  require(false, absl::StrCat(error.what(), "\nThe kernel, on ", blocks.x, "x",
                              blocks.y, " blocks of ", threads.x, "x",
                              threads.y, " threads:\n", module->source)
                     .c_str());
}

void edit_sources(void (*edit)(std::string& source)) {
  const auto lock = lock_machine();
  source_editor = edit;
}

std::vector<std::string> kernel_sources() {
  const auto lock = lock_machine();
  std::vector<std::string> sources;
  for (const Module& module : modules()) {
    sources.push_back(module.source);
  }
  return sources;
}

std::string join_sources(const std::vector<std::string>& sources) {
  std::string joined;
  for (size_t i = 0; i < sources.size(); ++i) {
    absl::SubstituteAndAppend(
        &joined,
        "#define kernel kernel$0\nnamespace k$0 {\n$1}\n#undef kernel\n", i,
        sources[i]);
  }
  return joined;
}

}  // namespace tandem::internal::cuda::emulator
