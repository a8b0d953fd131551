// How many elements of a sweep's innermost loop a thread takes at a time, as
// the lanes of one pack (cuda/device/packs.h).
#pragma once

#include <cstdint>
#include <span>

#include "cuda/codegen/sweeps.h"

namespace tandem::internal::cuda {

struct Lanes {
  int width = 1;
  // Whether rows may start or end inside a pack. Each access then checks that
  // its pack is whole and aligned, and goes lane by lane if not.
  bool ragged = false;
};

// 16 bytes of the widest operand that streams through the sweep, if the sizes
// allow. `are_aligned` says whether the addresses are, for that width.
Lanes choose_lanes(const Sweep& sweep, bool are_aligned = true);

// Whether `lanes` can be used with these addresses.
bool suit_addresses(const Sweep& sweep, Lanes lanes,
                    std::span<void* const> pointers);

// The operand at whose alignment the packs of a ragged row start, as an index
// into `sweep.operands`: an output if there is one, since a misaligned store
// costs more than a load.
size_t pacing_operand(const Sweep& sweep);

// The inputs of which each element is read just once.
int count_streamed_inputs(const Sweep& sweep);

}  // namespace tandem::internal::cuda
