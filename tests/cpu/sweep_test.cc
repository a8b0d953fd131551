// Random convolutions and matmuls between guard pages, on several teams of
// threads, against float64. PRODUCTS and FIRST_SEED choose how many, and which.
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <iostream>
#include <map>
#include <string>

#include "gtest/gtest.h"
#include "hwy/targets.h"
#include "tensor/cpu/conv/conv.h"
#include "tensor/cpu/matmul/matmul.h"
#include "tensor/fail.h"
#include "tests/cpu/guarded_memory.h"
#include "tests/cpu/products.h"
#include "tests/cpu/teams.h"

namespace tandem::test {
namespace {

using internal::Op;
using internal::cpu::ConvAlgorithm;

std::string running;  // For a crash to report.

void report_and_die(int signal) {
  std::ignore = write(STDERR_FILENO, running.data(), running.size());
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

int64_t from_environment(const char* name, int64_t otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoll(text) : otherwise;
}

class Sweep : public testing::Test {
 protected:
  void SetUp() override {
    for (int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGABRT, SIGALRM}) {
      std::signal(signal, report_and_die);
    }
  }

  // One executable meets every team, as a cached one would.
  void check(const Product& product, int64_t seed) {
    const internal::OpSpec& spec = product.spec;
    const auto executable = spec.op == Op::kMatmul
                                ? internal::cpu::prepare_matmul(spec)
                                : internal::cpu::prepare_conv(spec);
    const Team teams[] = {
        {2}, {3, kShortages[seed % std::size(kShortages)]}, {1}, {3}};
    for (int i = 0; i < std::ssize(teams); ++i) {
      running = internal::concat("seed ", seed, ": ", product.describe(),
                                 ", on ", teams[i], "\n");
      const auto flush =
          (seed + i) % 4 == 0 ? GuardedMemory::kStart : GuardedMemory::kEnd;
      alarm(kSecondsForAHang);
      EXPECT_LE(error_of(product, *executable, teams[i], flush),
                tolerance(spec, teams[i]))
          << running;
      alarm(0);
    }
  }

  // The cost models choose these for few of the sizes that are quick to check.
  static void check_rarely_chosen(const Product& product, int64_t seed) {
    namespace cpu = internal::cpu;
    if (product.spec.op == Op::kMatmul ||
        product.spec.dtype != DType::kFloat32) {
      return;
    }
    const cpu::ConvProblem problem(product.spec);
    const Team team{1 + static_cast<int>(seed % 5 % 3)};
    const auto check = [&](const char* name, bool fits, auto prepare,
                           double tolerance) {
      if (fits) {
        running = internal::concat("seed ", seed, ": ", product.describe(),
                                   ", by ", name, " on ", team, "\n");
        const auto flush =
            seed % 4 == 0 ? GuardedMemory::kStart : GuardedMemory::kEnd;
        EXPECT_LE(error_of(product, *prepare(problem), team, flush), tolerance)
            << running;
      }
    };
    check("Winograd", fits_winograd(problem.sliding),
          cpu::prepare_winograd_conv, 2e-5);
    check("Winograd 3x3", fits_winograd_3x3(problem.sliding),
          cpu::prepare_winograd_3x3_conv, 2e-5);
    check("planes", fits_planar(problem.sliding), cpu::prepare_planar_conv, 0);
    check("patches", fits_patches(problem), cpu::prepare_patches_conv, 0);
  }

  std::map<ConvAlgorithm, int64_t> runs_;

 private:
  static double error_of(const Product& product,
                         const internal::Executable& executable,
                         const Team& team, GuardedMemory::Flush flush) {
    const int64_t size = internal::size_of(product.spec.dtype);
    const auto memory_for = [&](const std::vector<double>& values) {
      return GuardedMemory(std::ssize(values) * size, size, flush);
    };
    const GuardedMemory inputs[] = {memory_for(product.inputs[0]),
                                    memory_for(product.inputs[1])};
    const GuardedMemory result = memory_for(product.expected);
    for (int i : {0, 1}) {
      product.write_input(i, inputs[i].data());
      inputs[i].make_read_only();
    }
    const GuardedWorkspaces workspaces(flush);
    run_with(team, [&] {
      executable.run(
          std::array{inputs[0].data(), inputs[1].data(), result.data()});
    });
    return product.error_of(result.data());
  }

  // Only Winograd's transforms round.
  double tolerance(const internal::OpSpec& spec, const Team& team) {
    if (spec.op == Op::kMatmul) {
      return 0;
    }
    const ConvAlgorithm algorithm =
        choose_algorithm(internal::cpu::ConvProblem(spec), team.threads);
    ++runs_[algorithm];
    return algorithm == ConvAlgorithm::kWinograd ||
                   algorithm == ConvAlgorithm::kWinograd3x3
               ? 2e-5
               : 0;
  }
};

TEST_F(Sweep, StaysInBoundsAndAgreesWithFloat64) {
  const int64_t first = from_environment("FIRST_SEED", 0);
  const int64_t count = from_environment("PRODUCTS", 400);
  for (int64_t seed = first; seed < first + count; ++seed) {
    // Tandem's own kernels take turns with each instruction set.
    constexpr int64_t kDisabled[] = {0, HWY_AVX2 - 1, HWY_SSE2 - 1};
    hwy::DisableTargets(kDisabled[seed / 4 % 3]);
    for (const Product& product : random_products(seed)) {
      check(product, seed);
      check_rarely_chosen(product, seed);
    }
  }
  for (const auto& [algorithm, runs] : runs_) {
    std::cout << "Algorithm " << static_cast<int>(algorithm) << " ran " << runs
              << " times\n";
  }
  if (count >= 400) {
    EXPECT_EQ(runs_.size(), 11) << "some algorithm was never chosen";
  }
}

}  // namespace
}  // namespace tandem::test
