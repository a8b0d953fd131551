// Skips every test of the binary that links this if NVRTC is missing, or fails
// them if TANDEM_REQUIRE_CUDA_LIBRARIES is set.
#include <cstdlib>

#include "cuda/api/driver.h"
#include "cuda/api/libraries.h"
#include "gtest/gtest.h"
#include "tensor/error.h"

namespace tandem::internal::cuda::emulator {
namespace {

class NeedsNvrtc : public testing::Environment {
  void SetUp() override {
    try {
      [[maybe_unused]] static const Nvrtc& loaded = load_nvrtc(CUDA_VERSION);
    } catch (const Error& error) {
      ASSERT_EQ(std::getenv("TANDEM_REQUIRE_CUDA_LIBRARIES"), nullptr)
          << error.what();
      GTEST_SKIP() << error.what() << ". tools/install_cuda installs it.";
    }
  }
};

[[maybe_unused]] const testing::Environment* const kRegistered =
    testing::AddGlobalTestEnvironment(new NeedsNvrtc);

}  // namespace
}  // namespace tandem::internal::cuda::emulator
