// A random generator of your own, which leaves the process's RNG as it is:
//
//   Generator generator(42);
//   Tensor noise = randn({8, 100}, {.generator = generator});
//
//   GeneratorGuard guard(generator);  // Now dropout and the rest use it too.
#pragma once

#include <cstdint>

namespace tandem {

namespace internal {

// A run of an RNG's numbers: element i is random_bits(key, counter + i).
struct Draws {
  uint64_t key;
  uint64_t counter;
};

}  // namespace internal

// A copy goes on from the same place, by itself. It serves every device.
class Generator {
 public:
  // It gives the numbers that manual_seed(seed) does.
  explicit Generator(uint64_t seed = 0);
  explicit Generator(internal::Draws next) : next_(next) {}

  void manual_seed(uint64_t seed) { *this = Generator(seed); }

 private:
  friend class GeneratorGuard;

  internal::Draws next_;
};

// The field `generator` of an op's options. It borrows one, or stands for the
// RNG that is in use.
struct GeneratorRef {
  constexpr GeneratorRef() = default;
  // NOLINTNEXTLINE(google-explicit-constructor)
  constexpr GeneratorRef(Generator& generator) : generator(&generator) {}

  Generator* generator = nullptr;
};

// For a scope, all of this thread's random numbers come from a generator, and
// manual_seed(), get_rng_state() and set_rng_state() concern that.
class GeneratorGuard {
 public:
  [[nodiscard]] explicit GeneratorGuard(GeneratorRef ref);
  GeneratorGuard(const GeneratorGuard&) = delete;
  GeneratorGuard& operator=(const GeneratorGuard&) = delete;
  ~GeneratorGuard();

 private:
  internal::Draws* previous_;
};

}  // namespace tandem
