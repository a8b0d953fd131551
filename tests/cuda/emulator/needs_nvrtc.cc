// Skips every test of the binary that links this if NVRTC is missing, or fails
// them if TANDEM_REQUIRE_CUDA_LIBRARIES is set.
#include <cstdlib>

#include "cuda/api/driver.h"
#include "cuda/api/libraries.h"
#include "gtest/gtest.h"
#include "tensor/error.h"

namespace tandem::internal::cuda::emulator {
namespace {

// If a global environment skipped them, GoogleTest would report them as passed.
class NeedsNvrtc : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& /*test*/) override {
    try {
      [[maybe_unused]] static const Nvrtc& loaded = load_nvrtc(CUDA_VERSION);
    } catch (const Error& error) {
      ASSERT_EQ(std::getenv("TANDEM_REQUIRE_CUDA_LIBRARIES"), nullptr)
          << error.what();
      GTEST_SKIP() << error.what() << ". tools/install_cuda installs it.";
    }
  }
};

[[maybe_unused]] const bool kRegistered =
    (testing::UnitTest::GetInstance()->listeners().Append(new NeedsNvrtc),
     true);

}  // namespace
}  // namespace tandem::internal::cuda::emulator
