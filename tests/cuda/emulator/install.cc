// Fills the tables with this folder's functions, which have NVIDIA's names and
// are checked against NVIDIA's declarations.
#include <cstdlib>
#include <string>

#include "absl/strings/str_cat.h"
#include "cuda/api/cublas.h"
#include "cuda/api/cudnn.h"
#include "cuda/api/driver.h"
#include "cuda/api/libraries.h"
#include "cuda/api/nvrtc.h"
#include "tensor/runtime/cache_folder.h"

#define TANDEM_STAND_IN(name) &::name,

namespace tandem::internal::cuda::emulator {
namespace {

constexpr Driver kDriver{TANDEM_DRIVER_FUNCTIONS(TANDEM_STAND_IN)};
constexpr Nvrtc kNvrtc{TANDEM_NVRTC_FUNCTIONS(TANDEM_STAND_IN)};
constexpr Cublas kCublas{TANDEM_CUBLAS_FUNCTIONS(TANDEM_STAND_IN)
                             TANDEM_CUBLAS_OVERLOADS(TANDEM_STAND_IN)};
constexpr Cudnn kCudnn{TANDEM_CUDNN_FUNCTIONS(TANDEM_STAND_IN)};
constexpr Libraries kLibraries{kDriver, kNvrtc, kCublas, kCudnn};

// The user's cache folder may have the real libraries, but a test must not fill
// it with emulated kernels.
void move_cache_to_test_folder() {
  const char* test_folder = std::getenv("TEST_TMPDIR");
  const auto cache = cache_folder();
  if (test_folder != nullptr && cache) {
    const char* chosen = std::getenv("TANDEM_CUDA_PATH");
    const std::string path = absl::StrCat(chosen != nullptr ? chosen : "", ":",
                                          (*cache / "cuda").string());
    setenv("TANDEM_CUDA_PATH", path.c_str(), 1);
    setenv("TANDEM_CACHE", test_folder, 1);
  }
}

[[maybe_unused]] const bool kInstalled =
    (move_cache_to_test_folder(), substitute_libraries(&kLibraries), true);

}  // namespace
}  // namespace tandem::internal::cuda::emulator
