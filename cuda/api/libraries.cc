#include "cuda/api/libraries.h"

#include <dlfcn.h>

#include <array>
#include <filesystem>
#include <memory>
#include <variant>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_join.h"
#include "cuda/api/cublas.h"
#include "cuda/api/cudnn.h"
#include "cuda/api/driver.h"
#include "cuda/api/nccl.h"
#include "cuda/api/nvrtc.h"
#include "tensor/fail.h"

// `name` has been through the headers' macros by the time that it is quoted.
#define TANDEM_QUOTE(name) #name
#define TANDEM_BIND(name) library.bind(table->name, TANDEM_QUOTE(name));

namespace tandem::internal::cuda {
namespace {

namespace fs = std::filesystem;

constexpr int kOldestCuda =
    12010;  // One huge kernel may have over 4 KiB of arguments.

const Libraries* substitutes = nullptr;
const Nccl* nccl_substitute = nullptr;

class Library {
 public:
  // Opens one of `files`, from the first folder that has any. Libraries in that
  // folder whose names start with `companion` are dependencies that the loader
  // would not find, so they are opened first.
  Library(const char* title, const std::vector<std::string>& files,
          const std::vector<fs::path>& folders,
          const char* companion = nullptr) {
    std::string refusals;
    for (const fs::path& folder : folders) {
      for (const std::string& file : files) {
        std::error_code unreadable;
        const bool present =
            !folder.empty() && fs::exists(folder / file, unreadable);
        if (present && companion != nullptr) {
          open_all(folder, companion);
        }
        path_ = folder / file;
        handle_ = dlopen(path_.c_str(), RTLD_LAZY);
        if (handle_ != nullptr) {
          return;
        }
        refusals += present ? concat("; ", dlerror()) : "";
      }
    }
    fail(title, " (", absl::StrJoin(files, " or "), ") was not found in ",
         absl::StrJoin(folders, ", ",
                       [](std::string* out, const fs::path& folder) {
                         *out += folder.empty() ? "the loader's path"
                                                : folder.string();
                       }),
         refusals);
  }

  template <class Function>
  void bind(Function*& entry, const char* name) const {
    entry = reinterpret_cast<Function*>(dlsym(handle_, name));
    if (entry == nullptr) {
      fail(path_.string(), " is too old: it has no ", name);
    }
  }

 private:
  static void open_all(const fs::path& folder, const char* prefix) {
    std::error_code error;
    for (fs::directory_iterator entry(folder, error), end;
         !error && entry != end; entry.increment(error)) {
      if (entry->path().filename().string().starts_with(prefix)) {
        dlopen(entry->path().c_str(), RTLD_LAZY);
      }
    }
  }

  fs::path path_;
  void* handle_ = nullptr;
};

std::vector<std::string> versions_of(const char* stem, int cuda_version) {
  std::vector<std::string> files;
  for (int major : {13, 12}) {
    if (cuda_version >= major * 1000) {
      files.push_back(concat(stem, major));
    }
  }
  return files;
}

const Driver& load_driver() {
  // Containers mount the driver in /usr/local/nvidia/lib64.
  const Library library("the NVIDIA driver", {"libcuda.so.1"},
                        {"", "/usr/local/nvidia/lib64"});
  auto table = std::make_unique<Driver>();
  TANDEM_DRIVER_FUNCTIONS(TANDEM_BIND)
  TANDEM_CALL(*table, cuInit, 0);
  return *table.release();
}

// Goes on past a missing library, so that one message names them all.
std::variant<Libraries, std::string> load_all() {
  std::string problems;
  const auto attempt = [&](auto load) -> decltype(&load()) {
    try {
      return &load();
    } catch (const Error& error) {
      problems += concat("\n  ", error.what());
      return nullptr;
    }
  };
  int version = CUDA_VERSION;
  const Driver* driver = attempt([&]() -> const Driver& {
    const Driver& loaded = load_driver();
    int runs = 0;
    TANDEM_CALL(loaded, cuDriverGetVersion, &runs);
    if (runs < kOldestCuda) {
      fail("the NVIDIA driver runs CUDA ", runs / 1000, ".", runs % 1000 / 10,
           ", but Tandem needs 12.1 or later");
    }
    version = runs;
    return loaded;
  });
  if (driver == nullptr) {
    return problems;  // The others take a while to load, and would be no use.
  }
  const Nvrtc* nvrtc = attempt([&]() -> auto& { return load_nvrtc(version); });
  const Cublas* cublas =
      attempt([&]() -> auto& { return load_cublas(version); });
  const Cudnn* cudnn = attempt([&]() -> auto& { return load_cudnn(version); });
  if (!problems.empty()) {
    return problems +
           "\nInstall the libraries with tools/install_cuda, or set "
           "TANDEM_CUDA_PATH to the folder that has them.";
  }
  return Libraries{*driver, *nvrtc, *cublas, *cudnn};
}

}  // namespace

const Libraries& libraries() {
  if (substitutes != nullptr) {
    return *substitutes;
  }
  static const absl::NoDestructor loaded(load_all());
  if (const auto* problems = std::get_if<std::string>(&*loaded)) {
    fail("CUDA is not available:", *problems);
  }
  return std::get<Libraries>(*loaded);
}

void substitute_libraries(const Libraries* stand_ins) {
  substitutes = stand_ins;
}

const Nvrtc& load_nvrtc(int cuda_version) {
  const Library library("NVRTC", versions_of("libnvrtc.so.", cuda_version),
                        library_folders(), "libnvrtc-builtins.so.");
  auto table = std::make_unique<Nvrtc>();
  TANDEM_NVRTC_FUNCTIONS(TANDEM_BIND)
  int major = 0;
  int minor = 0;
  TANDEM_CALL(*table, nvrtcVersion, &major, &minor);
  if (major * 1000 + minor * 10 < kOldestCuda) {
    fail(file_of(reinterpret_cast<const void*>(table->nvrtcVersion)),
         " is NVRTC ", major, ".", minor, ", but Tandem needs 12.1 or later");
  }
  return *table.release();
}

const Cublas& load_cublas(int cuda_version) {
  const Library library("cuBLAS", versions_of("libcublas.so.", cuda_version),
                        library_folders(), "libcublasLt.so.");
  auto table = std::make_unique<Cublas>();
  TANDEM_CUBLAS_FUNCTIONS(TANDEM_BIND)
  TANDEM_CUBLAS_OVERLOADS(TANDEM_BIND)
  return *table.release();
}

const Cudnn& load_cudnn(int cuda_version) {
  const Library library("cuDNN 9", {"libcudnn.so.9"}, library_folders());
  auto table = std::make_unique<Cudnn>();
  TANDEM_CUDNN_FUNCTIONS(TANDEM_BIND)
  // cuDNN's file name does not tell which CUDA version it was built for.
  if (const int needs = table->cudnnGetCudartVersion() / 1000;
      needs > cuda_version / 1000) {
    fail(file_of(reinterpret_cast<const void*>(table->cudnnCreate)),
         " needs CUDA ", needs, ", but the driver runs CUDA ",
         cuda_version / 1000);
  }
  return *table.release();
}

const Nccl& nccl() {
  static const Nccl& loaded =
      nccl_substitute != nullptr ? *nccl_substitute : load_nccl();
  return loaded;
}

void substitute_nccl(const Nccl* stand_in) { nccl_substitute = stand_in; }

const Nccl& load_nccl() {
  const Library library("NCCL", {"libnccl.so.2"}, library_folders());
  auto table = std::make_unique<Nccl>();
  library.bind(table->get_unique_id, "ncclGetUniqueId");
  library.bind(table->init_rank, "ncclCommInitRankConfig");
  library.bind(table->all_reduce, "ncclAllReduce");
  library.bind(table->all_gather, "ncclAllGather");
  library.bind(table->broadcast, "ncclBroadcast");
  library.bind(table->get_async_error, "ncclCommGetAsyncError");
  library.bind(table->abort, "ncclCommAbort");
  library.bind(table->error_string, "ncclGetErrorString");
  return *table.release();
}

std::string file_of(const void* function) {
  Dl_info found{};
  return dladdr(function, &found) != 0 ? found.dli_fname : "an unknown file";
}

void Driver::check(CUresult status, const char* call) const {
  if (status != CUDA_SUCCESS) {
    const char* name = nullptr;
    cuGetErrorName(status, &name);
    fail("CUDA: ", call, " failed with ", name != nullptr ? name : "an error",
         " (", static_cast<int>(status), ")");
  }
}

void Nvrtc::check(nvrtcResult status, const char* call) const {
  if (status != NVRTC_SUCCESS) {
    fail("NVRTC: ", call, " failed with ", nvrtcGetErrorString(status));
  }
}

void Cublas::check(cublasStatus_t status, const char* call) const {
  if (status != CUBLAS_STATUS_SUCCESS) {
    fail("cuBLAS: ", call, " failed with ", cublasGetStatusName(status));
  }
}

void Cudnn::check(cudnnStatus_t status, const char* call) const {
  if (status != CUDNN_STATUS_SUCCESS) {
    std::array<char, 1024> detail{};
    cudnnGetLastErrorString(detail.data(), detail.size());
    fail("cuDNN: ", call, " failed with ", cudnnGetErrorString(status),
         detail[0] != '\0' ? ": " : "", detail.data());
  }
}

}  // namespace tandem::internal::cuda
