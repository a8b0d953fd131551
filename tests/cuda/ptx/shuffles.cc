// Instructions in which the lanes of a warp meet. The scheduler runs them once
// every lane of the member mask has arrived.
#include "tensor/fail.h"
#include "tests/cuda/ptx/address_spaces.h"
#include "tests/cuda/ptx/semantics.h"
#include "tests/cuda/ptx/warp.h"

namespace tandem::internal::cuda::ptx {
namespace {

enum class ShuffleMode { kUp, kDown, kButterfly, kIndex };

// The lane that `lane` reads, or -1 if that is out of range. `segments` splits
// the warp: its second byte marks the bits of a lane's number that name its
// segment, and its first byte is the bound within a segment.
int source_lane(ShuffleMode mode, int lane, int distance, int segments) {
  const int fixed = segments >> 8 & 31;
  const int first = lane & fixed;
  const int bound = first | (segments & 31 & ~fixed);
  if (mode == ShuffleMode::kUp) {
    return lane - distance >= bound ? lane - distance : -1;
  }
  const int source = mode == ShuffleMode::kDown ? lane + distance
                     : mode == ShuffleMode::kButterfly
                         ? lane ^ distance
                         : first | (distance & ~fixed);
  return source <= bound ? source : -1;
}

// shfl.sync result|in_range, value, distance, segments, members
template <ShuffleMode kMode>
void execute_shuffle(const Instruction& instruction, Warp& warp, Mask active) {
  const auto& operands = instruction.operands;
  const Lanes values = warp.read(operands[2]);  // The result may replace it.
  for_each_lane(active, [&](int lane) {
    const auto input = [&](int i) { return warp.read(operands[i])[lane]; };
    const int source = source_lane(kMode, lane, input(3) & 31, input(4));
    if (source >= 0 && (input(5) >> source & 1) == 0) {
      fail("a shuffle must read a lane of its mask, but lane ", lane,
           " reads lane ", source);
    }
    warp.write(operands[0])[lane] = values[source < 0 ? lane : source];
    warp.write(operands[1])[lane] = source < 0 ? 0 : 1;
  });
}

// __syncwarp. Unlike a shuffle, it orders accesses to memory.
void execute_warp_barrier(const Instruction& instruction, Warp& warp,
                          Mask active) {
  const Lanes& members = warp.read(instruction.operands[0]);
  if (static_cast<Mask>(members[std::countr_zero(active)]) != kAllLanes) {
    fail("the race detector follows only barriers of a whole warp");
  }
  warp.memory->races().warp_barrier(warp.first_thread / kLanes);
}

}  // namespace

Semantics warp_semantics(Opcode& opcode, Instruction& instruction) {
  instruction.flow = Instruction::Flow::kRendezvous;
  if (!opcode.take("sync")) {
    return {};
  }
  if (opcode.name == "bar") {
    return {execute_warp_barrier, 1};
  }
  return {opcode.take("up")     ? execute_shuffle<ShuffleMode::kUp>
          : opcode.take("down") ? execute_shuffle<ShuffleMode::kDown>
          : opcode.take("bfly") ? execute_shuffle<ShuffleMode::kButterfly>
          : opcode.take("idx")  ? execute_shuffle<ShuffleMode::kIndex>
                                : nullptr,
          6};
}

}  // namespace tandem::internal::cuda::ptx
