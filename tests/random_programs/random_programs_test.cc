// Runs random programs eagerly and compiled, and demands the same values, bit
// for bit, and the same gradients, undefinedness, aliasing and errors.
//
// PROGRAMS and FIRST_SEED in the environment choose which programs.
#include <algorithm>
#include <cmath>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tandem.h"
#include "tests/random_programs/machine.h"
#include "tests/random_programs/program.h"

namespace tandem::test {
namespace {

using Body = std::function<void()>;
using Wrap = std::function<void(const Body&)>;

void run_segment(Machine& machine, const Segment& segment, const Wrap& wrap) {
  const auto execute = [&](std::span<const uint64_t> statements) {
    for (uint64_t statement : statements) {
      try {
        machine.execute(statement);
      } catch (const Error& error) {
        if (segment.throws_through) {
          throw;
        }
        machine.note(error.what());
      }
    }
  };
  const std::span all(segment.statements);
  const size_t outer = segment.nested ? all.size() / 2 : all.size();
  const Body body = [&] {
    execute(all.first(outer));
    if (segment.nested) {
      wrap([&] { execute(all.subspan(outer)); });
    }
  };
  try {
    segment.compiled ? wrap(body) : body();
  } catch (const Error& error) {
    machine.note(error.what());
  }
}

std::vector<Observation> run(const Program& program, const Wrap& wrap,
                             bool reference = false) {
  Machine machine(program, reference);
  for (const Segment& segment : program.segments) {
    run_segment(machine, segment, wrap);
  }
  return std::move(machine).finish();
}

bool same_observation(const Observation& a, const Observation& b) {
  return a.text == b.text &&
         std::ranges::equal(a.values, b.values, [](double x, double y) {
           return x == y || (std::isnan(x) && std::isnan(y));
         });
}

testing::AssertionResult agree(const std::vector<Observation>& eager,
                               const std::vector<Observation>& compiled) {
  const auto [a, b] = std::ranges::mismatch(eager, compiled, same_observation);
  if (a == eager.end() && b == compiled.end()) {
    return testing::AssertionSuccess();
  }
  const auto show = [](auto at, auto end) {
    return at == end ? "nothing"
                     : at->text + " " + testing::PrintToString(at->values);
  };
  return testing::AssertionFailure()
         << "eager:    " << show(a, eager.end())
         << "\ncompiled: " << show(b, compiled.end());
}

void compare_programs(const Seeds& seeds, bool tuning) {
  const auto [first, count] = seeds;
  // One function for all programs, so that they meet each other's plans.
  auto compiled = compile([](const Body& body) { body(); },
                          {.patience = INT64_MAX, .tuning = tuning});
  int64_t gradients = 0;
  int64_t second_passes = 0;
  for (uint64_t seed = first; seed < first + count; ++seed) {
    const Program original = make_program(seed);
    const Program other = with_other_pattern(original);
    // Each run with other data finds the backward plans of the run before.
    for (const Program& program :
         {original, with_other_data(original), other, with_other_data(other),
          with_one_change(original)}) {
      const std::vector<Observation> eager =
          run(program, [](const Body& body) { body(); }, /*reference=*/true);
      ASSERT_TRUE(agree(eager, run(program, std::ref(compiled))))
          << "FIRST_SEED=" << seed;
      for (const Observation& seen : eager) {
        gradients += seen.text.starts_with("gradient float") ? 1 : 0;
        second_passes +=
            seen.text.find("a second time") != std::string::npos ? 1 : 0;
      }
    }
  }
  // The comparison means nothing unless the programs did these things.
  const CompileStats stats = compiled.stats();
  std::cout << stats << "; " << stats.spliced_ops << " spliced ops, "
            << gradients << " gradients, " << second_passes
            << " refused second passes\n";
  EXPECT_GT(gradients, count);
  EXPECT_GT(second_passes, count / 10);
  EXPECT_LT(stats.kernel_launches, stats.recorded_ops * 0.8);
  EXPECT_GT(stats.spliced_ops, stats.recorded_ops / 10);
  EXPECT_LT(stats.compilations, stats.calls * 0.8);
}

TEST(RandomPrograms, CompiledAgreesWithEager) {
  // networks_test compares with reordered sums, within rounding.
  cpu::set_settings({.allow_reordered_sums = false});
  compare_programs(Seeds(2000), /*tuning=*/true);
}

TEST(RandomPrograms, CompiledAgreesWithEagerWithoutTuning) {
  cpu::set_settings({});
  compare_programs(Seeds(400), /*tuning=*/false);
}

TEST(AnEmptySoftmax, HasTheSameStridesInBothModes) {
  const Tensor x = ones({3}).expand({0, 3});
  const auto f = [&] { return x.log_softmax(1); };
  EXPECT_EQ(compile(f)().strides(), f().strides());
}

}  // namespace
}  // namespace tandem::test
