#include "tests/cuda/ptx/scheduler.h"

#include <algorithm>
#include <bit>
#include <ranges>

#include "absl/container/inlined_vector.h"
#include "tensor/fail.h"
#include "tests/cuda/ptx/address_spaces.h"

namespace tandem::internal::cuda::ptx {
namespace {

struct Path {
  int place;  // The index of its next instruction.
  Mask lanes;
};

// Sorted by place, with the earliest last.
using Paths = absl::InlinedVector<Path, 4>;

// Returns the path that the lanes are now part of.
Path* merge_into(Paths& paths, Path path) {
  Path* next = std::ranges::find_if(
      paths, [&](const Path& other) { return other.place <= path.place; });
  if (next == paths.end() || next->place != path.place) {
    return paths.insert(next, path);
  }
  next->lanes |= path.lanes;
  return next;
}

class WarpScheduler {
 public:
  WarpScheduler(std::span<const Instruction> code, Warp& warp, Mask lanes,
                InstructionCounts& counts)
      : code_(code), warp_(warp), lanes_(lanes), counts_(counts) {}

  // Runs all lanes from `start` until they stop, which they must do at the same
  // barrier or at the exit. Returns that place.
  int run_from(int start) {
    Paths stopped;
    ready_ = {{start, lanes_}};
    while (!ready_.empty()) {
      Path path = ready_.back();
      ready_.pop_back();
      try {
        advance(path, stopped);
      } catch (const Error& error) {
        fail("at `", code_[path.place].text, "`: ", error.what());
      }
    }
    if (!waiting_.empty()) {
      fail("at `", code_[waiting_[0].place].text,
           "`: every lane in a shuffle's mask must take part");
    }
    require_one_barrier(stopped.size() == 1);
    return stopped[0].place;
  }

  static void require_one_barrier(bool holds) {
    if (!holds) {
      fail("every thread of a block must reach a barrier, and the same one");
    }
  }

 private:
  // Runs a path until it catches up with another, or its flow changes.
  void advance(Path& path, Paths& stopped) {
    const int limit = ready_.empty() ? code_.size() : ready_.back().place;
    const int threads = std::popcount(path.lanes);
    for (; path.place < limit; ++path.place) {
      const Instruction& instruction = code_[path.place];
      count(instruction, threads);
      const Mask active = passing_guard(instruction, path.lanes);
      if (active == 0) {
        continue;
      }
      if (instruction.flow == Instruction::Flow::kNext) {
        instruction.execute(instruction, warp_, active);
        continue;
      }
      if (active != path.lanes) {
        merge_into(ready_, {path.place + 1, path.lanes & ~active});
      }
      if (instruction.flow == Instruction::Flow::kBranch) {
        branch(instruction, active);
      } else if (instruction.flow == Instruction::Flow::kRendezvous) {
        arrive(instruction, {path.place, active});
      } else {
        merge_into(stopped, {path.place, active});
      }
      return;
    }
    merge_into(ready_, path);
  }

  void count(const Instruction& instruction, int threads) {
    if (instruction.flow != Instruction::Flow::kExit) {  // `ret` led to it.
      counts_.all += threads;
    }
    if (instruction.cost == Instruction::Cost::kFloat64) {
      counts_.float64 += threads;
    } else if (instruction.cost == Instruction::Cost::kIntegerDivision) {
      counts_.integer_divisions += threads;
    }
  }

  Mask passing_guard(const Instruction& instruction, Mask lanes) const {
    if (!instruction.is_guarded) {
      return lanes;
    }
    const Lanes& predicate = warp_.read(instruction.guard);
    Mask set = 0;
    for_each_lane(lanes,
                  [&](int lane) { set |= (predicate[lane] & 1) << lane; });
    return instruction.guard_value ? set : lanes & ~set;
  }

  void branch(const Instruction& instruction, Mask active) {
    if (instruction.operands.empty()) {
      merge_into(ready_, {instruction.targets[0], active});
      return;
    }
    const Lanes& choices = warp_.read(instruction.operands[0]);
    for_each_lane(active, [&](int lane) {
      const uint32_t choice = choices[lane];
      if (choice >= instruction.targets.size()) {
        fail("a jump table must have an entry for its index");
      }
      merge_into(ready_, {instruction.targets[choice], Mask{1} << lane});
    });
  }

  // The lanes wait until all those that any of them names have come too.
  void arrive(const Instruction& instruction, Path path) {
    const Path* here = merge_into(waiting_, path);
    const Lanes& members = warp_.read(instruction.operands.back());
    Mask named = 0;
    for_each_lane(here->lanes, [&](int lane) {
      if ((members[lane] >> lane & 1) == 0) {
        fail("a lane must be in the mask of its own shuffle");
      }
      named |= members[lane];
    });
    if (named == here->lanes) {
      waiting_.erase(here);
      instruction.execute(instruction, warp_, named);
      merge_into(ready_, {path.place + 1, named});
    }
  }

  std::span<const Instruction> code_;
  Warp& warp_;
  Mask lanes_;  // The last warp of a block may be short.
  InstructionCounts& counts_;
  Paths ready_, waiting_;
};

}  // namespace

InstructionCounts schedule_block(std::span<const Instruction> code,
                                 std::span<Warp> warps, int threads) {
  InstructionCounts counts;
  for (int start = 0;;) {
    int stop = -1;
    for (Warp& warp : warps | std::views::reverse) {
      const int lanes = std::min(threads - warp.first_thread, kLanes);
      const int place =
          WarpScheduler(code, warp, kAllLanes >> (kLanes - lanes), counts)
              .run_from(start);
      WarpScheduler::require_one_barrier(stop < 0 || place == stop);
      stop = place;
    }
    if (code[stop].flow == Instruction::Flow::kExit) {
      return counts;
    }
    warps[0].memory->races().block_barrier();
    start = stop + 1;
  }
}

}  // namespace tandem::internal::cuda::ptx
