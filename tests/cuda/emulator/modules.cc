#include "tests/cuda/emulator/modules.h"

#include <dlfcn.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <deque>
#include <filesystem>
#include <fstream>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "cuda/device/sources.h"
#include "tests/cuda/emulator/emulator.h"

namespace tandem::internal::cuda::emulator {
namespace {

constexpr std::string_view kShim =
#include "tests/cuda/emulator/shim.inc"
    ;

std::deque<Module>& modules() {
  static absl::NoDestructor<std::deque<Module>> all;
  return *all;
}

void run(std::vector<std::string> command) {
  std::vector<char*> argv;
  argv.reserve(command.size() + 1);
  for (std::string& word : command) {
    argv.push_back(word.data());
  }
  argv.push_back(nullptr);
  pid_t child = 0;
  int status = 0;
  require(posix_spawn(&child, argv[0], nullptr, nullptr, argv.data(),
                      environ) == 0 &&
              waitpid(child, &status, 0) == child && status == 0,
          "the host's compiler must accept the kernels");
}

void* build_library(const std::string& text) {
  std::string folder = std::filesystem::temp_directory_path() / "tandem-XXXXXX";
  require(mkdtemp(folder.data()) != nullptr, "a temporary folder is needed");
  std::ofstream(folder + "/kernels.cc") << text;
  run({TANDEM_COMPILER, "-x", "c++", "-std=c++17", "-w", "-Og",
       "--param=ggc-min-heapsize=2097152", "-ffp-contract=off",
       "-fno-strict-aliasing", "-fno-exceptions",
       "-fno-asynchronous-unwind-tables", "-fno-gnu-unique",
       "-fvisibility-inlines-hidden", "-fPIC", "-shared",
       folder + "/kernels.cc", "-o", folder + "/kernels.so"});
  void* library = dlopen((folder + "/kernels.so").c_str(), RTLD_NOW);
  require(library != nullptr, "the compiled kernels must load");
  std::filesystem::remove_all(folder);
  return library;
}

void compile_waiting(Runtime* runtime) {
  std::vector<Module*> waiting;
  std::vector<std::string> sources;
  std::string entries;
  for (Module& module : modules()) {
    if (module.compiled == nullptr) {
      absl::SubstituteAndAppend(&entries,
                                "static_assert(sizeof(k$0::Given) == $1);\n"
                                "extern \"C\" void entry$0(const k$0::Given* "
                                "a) { k$0::kernel$0(*a); }\n",
                                waiting.size(), module.argument_bytes);
      waiting.push_back(&module);
      sources.push_back(module.source);
    }
  }
  void* library =
      build_library(absl::StrCat("#define TANDEM_IN_KERNEL\n", kShim, kPrelude,
                                 join_sources(sources), entries));
  *static_cast<Runtime**>(dlsym(library, "tandem_runtime")) = runtime;
  for (size_t i = 0; i < waiting.size(); ++i) {
    waiting[i]->compiled = reinterpret_cast<void (*)(const void*)>(
        dlsym(library, absl::StrCat("entry", i).c_str()));
  }
}

}  // namespace

// A launch must copy the arguments before the kernel is compiled, so their size
// is read off the source here, and confirmed by the compiler later.
Module& Module::load(std::string_view cubin, const Context& context) {
  require(cubin.starts_with(kPrelude), "a module must be loaded from a cubin");
  cubin.remove_prefix(kPrelude.size());
  const std::vector<std::string_view> around_fields =
      absl::StrSplit(cubin, "alignas(8)");
  const std::pair<std::string, std::string> around_array =
      absl::StrSplit(cubin, "Int64 words[");  // A shared launch has just that.
  const size_t words = around_array.second.empty()
                           ? around_fields.size() - 1
                           : std::stoul(around_array.second);
  return modules().emplace_back(std::string(cubin), &context, 8 * words);
}

void (*Module::entry(Runtime* runtime))(const void*) {
  if (compiled == nullptr) {
    compile_waiting(runtime);
  }
  return compiled;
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
