#include "cuda/runtime/functions.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cuda/device/sources.h"
#include "tensor/fail.h"
#include "tensor/runtime/cache_folder.h"

namespace tandem::internal::cuda {

Functions::Functions(Stream& stream, Memory& memory, const Nvrtc& nvrtc,
                     size_t max_bytes)
    : stream_(stream),
      memory_(memory),
      nvrtc_(nvrtc),
      disk_(cache_folder() ? *cache_folder() / "kernels" : ""),
      max_bytes_(max_bytes) {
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

Function Functions::find(const std::string& source) {
  const Stream::Lock lock = stream_.lock();
  if (const auto found = loaded_.find(source); found != loaded_.end()) {
    return found->second.function;
  }
  announced_.erase(source);
  const std::vector<std::string> others(announced_.begin(), announced_.end());
  announced_ = decltype(announced_)();
  std::vector<std::string> cubins(others.size());
  std::atomic<size_t> next = 0;
  const auto compile_others = [&] {
    for (size_t i = 0; (i = next++) < others.size();) {
      try {
        cubins[i] = cubin_of(others[i]);
      } catch (const std::exception&) {
        cubins[i].clear();  // It fails again for whoever asks for it.
      }
    }
  };
  std::string cubin;
  {
    std::vector<std::future<void>> helpers;  // Each waits when it is destroyed.
    constexpr size_t kMaxCompilers = 16;     // To bound their memory.
    const size_t compilers =
        std::min<size_t>({others.size() + 1,
                          std::thread::hardware_concurrency(), kMaxCompilers});
    while (helpers.size() + 1 < compilers) {
      helpers.push_back(std::async(compile_others));
    }
    cubin = cubin_of(source);
    compile_others();
  }
  if (bytes_ + source.size() + cubin.size() > max_bytes_) {
    unload_unused();
  }
  for (size_t i = 0; i < others.size(); ++i) {
    if (!cubins[i].empty()) {
      load(others[i], cubins[i]);
    }
  }
  return load(source, cubin);
}

void Functions::announce(const std::string& source) {
  const Stream::Lock lock = stream_.lock();
  if (!loaded_.contains(source)) {
    announced_.insert(source);
  }
}

Function Functions::load(const std::string& source, const std::string& cubin) {
  const size_t bytes = source.size() + cubin.size();
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  memory_.with_room([&] {
    TANDEM_CALL(stream_.driver(), cuModuleLoadData, &module, cubin.data());
    TANDEM_CALL(stream_.driver(), cuModuleGetFunction, &function, module,
                "kernel");
  });
  Function held = std::make_shared<const CUfunction>(function);
  loaded_.emplace(source, Loaded{module, held, bytes});
  bytes_ += bytes;
  return held;
}

void Functions::unload_unused() {
  std::vector<std::string> unused;
  for (const auto& [source, loaded] : loaded_) {
    if (loaded.function.use_count() == 1) {
      unused.push_back(source);
    }
  }
  if (!unused.empty()) {
    stream_.synchronize();  // They may still be running.
  }
  for (const std::string& source : unused) {
    const auto entry = loaded_.extract(source);
    bytes_ -= entry.mapped().bytes;
    TANDEM_CALL(stream_.driver(), cuModuleUnload, entry.mapped().module);
  }
}

std::string Functions::cubin_of(const std::string& source) const {
  const std::string whole = absl::StrCat(kPrelude, source);
  const auto options = compile_options(stream_.properties().architecture);
  const std::string key =
      absl::StrCat("NVRTC ", nvrtc_version(nvrtc_), " ",
                   absl::StrJoin(options, " "), "\n", whole);
  if (std::optional<std::string> cubin = disk_.find(key)) {
    return *std::move(cubin);
  }
  std::string cubin = compile_cubin(nvrtc_, whole, options);
  disk_.store(key, cubin);
  return cubin;
}

LazyFunction::LazyFunction(Functions& functions, std::string source)
    : functions_(&functions), source_(std::move(source)) {
  functions.announce(source_);
}

CUfunction LazyFunction::get() const {
  if (function_ == nullptr) {
    function_ = functions_->find(source_);
    std::string().swap(source_);
  }
  return *function_;
}

std::vector<std::string> compile_options(int architecture) {
  // No FMA contraction: a fused kernel must round as the separate ops do.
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
