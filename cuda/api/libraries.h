// Loads the driver, NVRTC, cuBLAS and cuDNN. They stay until the process ends.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tandem::internal::cuda {

struct Cublas;
struct Cudnn;
struct Driver;
struct Nccl;
struct Nvrtc;

struct Libraries {
  const Driver& driver;  // Initialised.
  const Nvrtc& nvrtc;
  const Cublas& cublas;
  const Cudnn& cudnn;
};

// Loads them on the first call. If any is missing, every call throws an Error
// that says which, and where it was looked for.
const Libraries& libraries();

// Makes libraries() return fakes. Tests call it before any other use of CUDA.
void substitute_libraries(const Libraries* stand_ins);

// The same for NCCL, which only training on several GPUs needs.
const Nccl& nccl();
void substitute_nccl(const Nccl* stand_in);

// Each loads one library, and needs no driver. `cuda_version` is the newest
// version that the driver supports, such as 13000.
const Nvrtc& load_nvrtc(int cuda_version);
const Cublas& load_cublas(int cuda_version);
const Cudnn& load_cudnn(int cuda_version);
const Nccl& load_nccl();

// The path of the shared library that defines `function`.
std::string file_of(const void* function);

// Where the libraries may be, in the order to try, which docs/cuda.md gives. An
// empty path stands for the loader's own search.
std::vector<std::filesystem::path> library_folders();

}  // namespace tandem::internal::cuda
