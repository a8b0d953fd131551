// Runs the checks on the emulator three times: as a rehearsal, whose results
// mean nothing, and then once in each order of threads.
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
    constexpr const char* kTitles[] = {"Rehearsal", "Threads in order",
                                       "Threads in reverse"};
    std::cout << "== " << kTitles[round]
              << std::endl;  // NOLINT(performance-avoid-endl)
    emulator::set_rehearsing(round == 0);
    emulator::set_reversed(round == 2);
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
  GTEST_FLAG_SET(repeat, 3);
  testing::UnitTest::GetInstance()->listeners().Append(
      new tandem::test::Rounds);
  return RUN_ALL_TESTS();
}
