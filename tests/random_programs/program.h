// Random programs, for comparing compiled with eager.
//
// A statement does not name its operands. It is a seed, from which it chooses
// what to do and to which of the variables that exist when it runs. So any list
// of statements is a program, and a small change gives a similar one, which is
// what tests the plan key.
#pragma once

#include <cstdint>
#include <vector>

namespace tandem::test {

// Statements that run in one call.
struct Segment {
  std::vector<uint64_t> statements;
  bool compiled;
  bool nested;          // Its second half is a compiled call inside it.
  bool throws_through;  // An error ends it, and is caught outside the region.
};

struct Program {
  std::vector<Segment> segments;
  uint64_t data_seed;  // Chooses values, scalars and view offsets.
  // Chooses which outputs get a gradient, and which inputs are wanted.
  uint64_t pattern_seed = 0;
};

// The seeds to try: `count` from 0, unless PROGRAMS and FIRST_SEED in the
// environment say otherwise.
struct Seeds {
  explicit Seeds(uint64_t count);

  uint64_t first, count;
};

Program make_program(uint64_t seed);

// The same program on other data, which should reuse its plans.
Program with_other_data(Program program);

// With other backward passes through the same tapes.
Program with_other_pattern(Program program);

// With one statement replaced, which should not.
Program with_one_change(Program program);

}  // namespace tandem::test
