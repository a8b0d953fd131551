#include "tests/random_programs/program.h"

#include <cstdlib>
#include <random>
#include <string>

namespace tandem::test {
namespace {

uint64_t from_environment(const char* name, uint64_t otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoull(text) : otherwise;
}

}  // namespace

Seeds::Seeds(uint64_t count)
    : first(from_environment("FIRST_SEED", 0)),
      count(from_environment("PROGRAMS", count)) {}

Program make_program(uint64_t seed) {
  std::mt19937_64 random(seed);
  Program program{std::vector<Segment>(2 + random() % 6), random()};
  for (Segment& segment : program.segments) {
    segment.compiled = random() % 4 != 0;
    segment.nested = random() % 8 == 0;
    segment.throws_through = random() % 4 == 0;
    segment.statements.resize(1 + random() % (random() % 4 == 0 ? 24 : 8));
    for (uint64_t& statement : segment.statements) {
      statement = random();
    }
  }
  return program;
}

Program with_other_data(Program program) {
  ++program.data_seed;
  return program;
}

Program with_other_pattern(Program program) {
  ++program.pattern_seed;
  return program;
}

Program with_one_change(Program program) {
  std::mt19937_64 random(program.data_seed);
  Segment& segment = program.segments[random() % program.segments.size()];
  segment.statements[random() % segment.statements.size()] = random();
  return program;
}

}  // namespace tandem::test
