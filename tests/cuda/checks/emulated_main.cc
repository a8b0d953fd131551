// Runs the checks on the emulator twice. The first round is a rehearsal, whose
// results mean nothing: it collects the kernels, to be compiled together.
#include <iostream>
#include <optional>

#include "gtest/gtest-spi.h"
#include "gtest/gtest.h"
#include "tests/cuda/emulator/emulator.h"

namespace tandem::test {
namespace {

namespace emulator = internal::cuda::emulator;

class Rounds : public testing::EmptyTestEventListener {
 private:
  void OnTestIterationStart(const testing::UnitTest& /*tests*/,
                            int round) override {
    std::cout << (round == 0 ? "== Rehearsal" : "== Checks")
              << std::endl;  // NOLINT(performance-avoid-endl)
    emulator::set_rehearsing(round == 0);
    ignoring_.reset();
    if (round == 0) {
      ignoring_.emplace(Reporter::INTERCEPT_ALL_THREADS, &ignored_);
    }
  }

  using Reporter = testing::ScopedFakeTestPartResultReporter;
  testing::TestPartResultArray ignored_;
  std::optional<Reporter> ignoring_;
};

}  // namespace
}  // namespace tandem::test

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  GTEST_FLAG_SET(repeat, 2);
  testing::UnitTest::GetInstance()->listeners().Append(
      new tandem::test::Rounds);
  return RUN_ALL_TESTS();
}
