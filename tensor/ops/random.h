// The process's RNG, which is counter-based. Each element drawn takes the next
// counter, when the op is called, whether it then executes or is recorded.
#pragma once

#include <cstdint>

#include "tensor/core/array.h"
#include "tensor/generator.h"
#include "tensor/ir/op.h"
#include "tensor/ir/random_bits.h"

namespace tandem::internal {

// Hashing the seed keeps the numbers of nearby seeds far apart.
constexpr Draws start_of(uint64_t seed) { return {random_bits(seed, 0), 0}; }

void set_rng(Draws next);
Draws take_draws(int64_t count);

// Takes one draw, on the host.
uint64_t take_bits();

// 0 to count - 1, shuffled with that many of `draws`. It is ready at once, and
// on the CPU.
Array permutation(int64_t count, Draws draws);

// `op` is kUniform, kNormal or kRandomInt, which alone uses `range`.
Array random_array(Op op, const Layout& layout, DType dtype, Device device,
                   uint64_t range = 0);

}  // namespace tandem::internal
