// Random convolutions and matmuls between guard pages, on several teams of
// threads, against float64. Results and workspaces start as NaN. PRODUCTS and
// FIRST_SEED choose how many, and which, and DTYPE one type, such as bfloat16.
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <iostream>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "gtest/gtest.h"
#include "hwy/targets.h"
#include "tensor/core/apply.h"
#include "tensor/cpu/backend.h"
#include "tensor/cpu/conv/conv.h"
#include "tensor/cpu/halves.h"
#include "tensor/cpu/instructions.h"
#include "tensor/cpu/matmul/few_rows.h"
#include "tensor/cpu/matmul/matmul.h"
#include "tensor/fail.h"
#include "tests/cpu/guarded_memory.h"
#include "tests/cpu/products.h"
#include "tests/cpu/teams.h"

namespace tandem::test {
namespace {

using internal::Op;
using internal::cpu::ConvAlgorithm;

// The targets to hide from Highway, for AVX-512, AVX2 and SSE2 to be its best.
constexpr int64_t kDisabled[] = {0, HWY_AVX2 - 1, HWY_SSE2 - 1};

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

std::optional<DType> dtype_from_environment() {
  const char* name = std::getenv("DTYPE");
  if (name == nullptr) {
    return std::nullopt;
  }
  for (const DType dtype :
       {DType::kFloat32, DType::kFloat64, DType::kBFloat16, DType::kFloat16}) {
    if (internal::concat(dtype) == name) {
      return dtype;
    }
  }
  internal::fail("DTYPE must be a floating type, such as bfloat16, but is ",
                 name);
}

// Runs a product as an op, which widens a half type if need be.
class AsAnOp final : public internal::Executable {
 public:
  explicit AsAnOp(const internal::OpSpec& spec) : spec_(spec) {}

  void run(std::span<void* const> operands) const override {
    const internal::Array a = array_at(operands[0], spec_.inputs[0].layout);
    const internal::Array b = array_at(operands[1], spec_.inputs[1].layout);
    const internal::Array result = array_at(operands[2], spec_.output().layout);
    internal::apply({spec_.op, spec_.dtype,
                     std::array<internal::Operand, 2>{a, b}, result,
                     spec_.attributes});
  }

 private:
  internal::Array array_at(void* data, const internal::Layout& layout) const {
    internal::Array array =
        internal::Array::blank(layout, spec_.dtype, Device::cpu());
    array.storage()->buffer = std::make_shared<internal::Buffer>(
        data, array.storage()->bytes(), nullptr);
    return array;
  }

  const internal::OpSpec& spec_;
};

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
    const auto executable =
        internal::is_half(spec.dtype) ? std::make_unique<AsAnOp>(spec)
        : spec.op == Op::kMatmul      ? internal::cpu::backend().prepare(spec)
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
                tolerance(product, teams[i]))
          << running;
      alarm(0);
    }
  }

  // Runs the algorithms that fit, whichever would be chosen. Unless `all`, only
  // those that the cost models choose for few of the sizes here.
  static void check_algorithms(const Product& product, int64_t seed, bool all) {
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
    check(
        "the guard", fits_winograd(problem.sliding),
        [](const cpu::ConvProblem& guarded) {
          return guard_winograd(guarded, prepare_winograd_conv(guarded),
                                prepare_unfolded_conv(guarded));
        },
        product.unit == 1 ? 0 : 2e-5);
    check("planes", fits_planar(problem.sliding), cpu::prepare_planar_conv, 0);
    check("gathering", true, cpu::prepare_gathered_conv, 0);
    check("unfolding", all, cpu::prepare_unfolded_conv, 0);
    check("few outputs", all && fits_few_outputs(problem.sliding),
          cpu::prepare_few_outputs_conv, 0);
    check("thin",
          all && problem.op != Op::kConvInputGrad &&
              problem.sliding.window.dilation == Size2d(1),
          cpu::prepare_thin_conv, 0);
    check("oneDNN", all && is_safe_for_onednn(problem.op, problem.sliding),
          cpu::prepare_direct_conv, 0);
  }

  // The same for the half types, whose gathered product has a form for every
  // instruction set, though only one is ever chosen.
  static void check_halves(const Product& given, int64_t seed) {
    namespace cpu = internal::cpu;
    const Team team{1 + static_cast<int>(seed % 5 % 3)};
    const auto check = [&](const char* name, const Product& product,
                           const auto& executable) {
      running = internal::concat("seed ", seed, ": ", product.describe(),
                                 ", by ", name, " on ", team, "\n");
      const auto flush =
          seed % 4 == 0 ? GuardedMemory::kStart : GuardedMemory::kEnd;
      EXPECT_EQ(error_of(product, *executable, team, flush), 0) << running;
    };
    const internal::OpSpec& spec = given.spec;
    const bool is_matmul = spec.op == Op::kMatmul;
    if (is_matmul && cpu::has_few_rows(spec)) {
      check("few rows", given, cpu::prepare_few_rows(spec));
    }
    const bool has_instructions = cpu::has_bfloat16_instructions();
    if (spec.dtype != DType::kBFloat16 ||
        (!has_instructions && (hwy::SupportedTargets() & HWY_AVX3) != 0)) {
      return;
    }
    for (const Product& product : {given, with_float32_sides(given)}) {
      if (is_matmul) {
        check("gathering", product, cpu::prepare_gathered_matmul(product.spec));
      } else if (const cpu::ConvProblem conv(product.spec);
                 fits_gathered(conv)) {
        check("gathering", product, prepare_gathered_conv(conv));
      }
    }
    if (has_instructions && cpu::suits_onednn_bfloat16(spec)) {
      check("oneDNN", given,
            cpu::prepare_onednn_bfloat16(spec, cpu::backend()));
    }
  }

  std::map<ConvAlgorithm, int64_t> runs_;

 private:
  static double error_of(const Product& product,
                         const internal::Executable& executable,
                         const Team& team, GuardedMemory::Flush flush) {
    const auto memory_for = [&](const std::vector<double>& values,
                                const internal::OperandType& type) {
      const int64_t size = internal::size_of(type.dtype);
      return GuardedMemory(std::ssize(values) * size, size, flush);
    };
    const internal::OpSpec& spec = product.spec;
    const GuardedMemory inputs[] = {
        memory_for(product.inputs[0], spec.inputs[0]),
        memory_for(product.inputs[1], spec.inputs[1])};
    const GuardedMemory result = memory_for(product.expected, spec.output());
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

  // Only Winograd's transforms round, and whole numbers never reach them.
  double tolerance(const Product& product, const Team& team) {
    const internal::OpSpec& spec = product.spec;
    if (spec.op == Op::kMatmul || internal::is_half(spec.dtype)) {
      return 0;
    }
    const ConvAlgorithm algorithm =
        choose_algorithm(internal::cpu::ConvProblem(spec), team.threads);
    ++runs_[algorithm];
    return product.unit != 1 && (algorithm == ConvAlgorithm::kWinograd ||
                                 algorithm == ConvAlgorithm::kWinograd3x3)
               ? 2e-5
               : 0;
  }
};

TEST_F(Sweep, StaysInBoundsAndAgreesWithFloat64) {
  const int64_t first = from_environment("FIRST_SEED", 0);
  const int64_t count = from_environment("PRODUCTS", 400);
  const std::optional<DType> dtype = dtype_from_environment();
  for (int64_t seed = first; seed < first + count; ++seed) {
    const std::vector<Product> products = random_products(seed, dtype);
    // Tandem's own kernels take turns with each instruction set. An op's are
    // cached, so it keeps to the best.
    const bool is_half = internal::is_half(products[0].spec.dtype);
    for (const Product& product : products) {
      hwy::DisableTargets(is_half ? 0 : kDisabled[seed / 4 % 3]);
      check(product, seed);
      hwy::DisableTargets(kDisabled[seed / 4 % 3]);
      is_half ? check_halves(product, seed)
              : check_algorithms(product, seed, /*all=*/false);
    }
  }
  // Winograd's algorithms pay only on larger layers than are drawn.
  hwy::DisableTargets(0);
  for (const ConvLayer& layer : {ConvLayer{{6, 32, 24, 24}, 32, {3, 1, 1}},
                                 ConvLayer{{24, 64, 6, 6}, 64, {3, 1, 0}},
                                 ConvLayer{{18, 64, 16, 16}, 96, {4, 2, 0}}}) {
    for (const Product& product : products_of(layer, first, false)) {
      check(product, first);
    }
  }
  for (const auto& [algorithm, runs] : runs_) {
    std::cout << "Algorithm " << static_cast<int>(algorithm) << " ran " << runs
              << " times\n";
  }
  if (count >= 400 && dtype.value_or(DType::kFloat32) == DType::kFloat32) {
    // The channelwise algorithm is for float64 alone.
    EXPECT_EQ(runs_.size(), dtype ? 10 : 11)
        << "some algorithm was never chosen";
  }
}

TEST_F(Sweep, EveryAlgorithmOnEveryInstructionSetAgreesOnSmallLayers) {
  int64_t seed = 0;
  for (const ConvLayer& layer : small_layers()) {
    for (const Product& product : products_of(layer, ++seed)) {
      for (const int64_t targets : kDisabled) {
        hwy::DisableTargets(targets);
        check_algorithms(product, seed, /*all=*/true);
      }
    }
  }
}

TEST(OneDnn, GetsNoDilationAndNoTapThatSeesOnlyPadding) {
  int taken = 0;
  for (int64_t seed = 0; seed < 300; ++seed) {
    for (const Op op : kConvOps) {
      const Product product{random_layer(seed).spec(op, DType::kBFloat16)};
      internal::cpu::ConvProblem problem(product.spec);
      const internal::cpu::Sliding& s = problem.sliding;
      std::set<int64_t> used;
      for (int64_t pixel = 0; pixel < s.out_pixels(); ++pixel) {
        s.for_each_tap(pixel / s.out_size.width, pixel % s.out_size.width,
                       [&](int64_t tap, int64_t) { used.insert(tap); });
      }
      const bool in_bfloat16 =
          internal::cpu::suits_onednn_bfloat16(product.spec);
      problem.dtype = DType::kFloat32;
      const bool in_float32 =
          choose_algorithm(problem, 1) == ConvAlgorithm::kDirect;
      taken += in_bfloat16 ? 1 : 0;
      if (!problem.product &&
          (s.window.dilation != Size2d(1) || std::ssize(used) < s.taps())) {
        EXPECT_FALSE(in_bfloat16 || in_float32) << product.describe();
      }
    }
  }
  EXPECT_GT(taken, 0);
}

}  // namespace
}  // namespace tandem::test
