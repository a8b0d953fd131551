// Fills the tables with this folder's functions, which have NVIDIA's names and
// are checked against NVIDIA's declarations.
#include "cuda/api/cublas.h"
#include "cuda/api/cudnn.h"
#include "cuda/api/driver.h"
#include "cuda/api/libraries.h"
#include "cuda/api/nvrtc.h"

#define TANDEM_STAND_IN(name) &::name,

namespace tandem::internal::cuda::emulator {
namespace {

constexpr Driver kDriver{TANDEM_DRIVER_FUNCTIONS(TANDEM_STAND_IN)};
constexpr Nvrtc kNvrtc{TANDEM_NVRTC_FUNCTIONS(TANDEM_STAND_IN)};
constexpr Cublas kCublas{TANDEM_CUBLAS_FUNCTIONS(TANDEM_STAND_IN)
                             TANDEM_CUBLAS_OVERLOADS(TANDEM_STAND_IN)};
constexpr Cudnn kCudnn{TANDEM_CUDNN_FUNCTIONS(TANDEM_STAND_IN)};
constexpr Libraries kLibraries{kDriver, kNvrtc, kCublas, kCudnn};

[[maybe_unused]] const bool kInstalled =
    (substitute_libraries(&kLibraries), true);

}  // namespace
}  // namespace tandem::internal::cuda::emulator
