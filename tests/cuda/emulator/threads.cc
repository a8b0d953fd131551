// Each of a block's threads is a fiber, which runs until it has to wait. A warp
// runs as far ahead of the others as the barriers let it.
#undef _FORTIFY_SOURCE  // Its longjmp refuses to change stacks.

#include "tests/cuda/emulator/threads.h"

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstring>
#include <deque>
#include <span>
#include <vector>

#include "absl/base/no_destructor.h"
#include "tests/cuda/emulator/emulator.h"

namespace tandem::internal::cuda::emulator {
namespace {

constexpr unsigned kLanes = 32;
constexpr size_t kStackBytes = 64 << 10;

enum class State { kReady, kAtShuffle, kAtBarrier, kDone };

struct Fiber {
  std::vector<std::byte> stack{kStackBytes};
  std::jmp_buf resume;
  State state = State::kDone;
  void* word = nullptr;  // These two are a shuffle's.
  unsigned gap = 0;
};

// All of this is under the machine's lock.
Runtime runtime;
const Context* context = nullptr;
void (*entry)(const void*) = nullptr;
const void* arguments = nullptr;
bool reversed = false;
Fiber* running = nullptr;
std::jmp_buf scheduler;

// Switching with these costs no system call, unlike swapcontext.
void yield(State state) {
  require(running != nullptr,
          "every thread of a block must reach a barrier or shuffle");
  running->state = state;
  if (_setjmp(running->resume) == 0) {
    _longjmp(scheduler, 1);
  }
}

[[noreturn]] void fiber_main() {
  for (;;) {
    yield(State::kDone);
    entry(arguments);
  }
}

Fiber& fiber(unsigned number) {
  static absl::NoDestructor<std::deque<Fiber>> fibers;
  while (fibers->size() <= number) {
    running = &fibers->emplace_back();
    ucontext_t start;
    getcontext(&start);
    start.uc_stack = {running->stack.data(), 0, kStackBytes};
    makecontext(&start, fiber_main, 0);
    if (_setjmp(scheduler) == 0) {
      setcontext(&start);
    }
  }
  running = nullptr;
  return (*fibers)[number];
}

unsigned turn(unsigned i, unsigned count) {
  return reversed ? count - 1 - i : i;
}

void select(unsigned number) {
  runtime.thread = {number % runtime.block_size.x,
                    number / runtime.block_size.x};
}

void advance(Fiber& thread, unsigned number) {
  select(number);
  running = &thread;
  if (_setjmp(scheduler) == 0) {
    _longjmp(running->resume, 1);
  }
  running = nullptr;
}

// Runs a warp up to its next barrier, or to its end.
void run_warp(std::span<Fiber* const> lanes, unsigned first) {
  for (;;) {
    for (unsigned i = 0; i < lanes.size(); ++i) {
      if (const unsigned lane = turn(i, lanes.size());
          lanes[lane]->state == State::kReady) {
        advance(*lanes[lane], first + lane);
      }
    }
    const auto shuffling =
        std::ranges::count(lanes, State::kAtShuffle, &Fiber::state);
    if (shuffling == 0) {
      return;
    }
    require(shuffling == kLanes,
            "every lane in a shuffle's mask must take part");
    std::array<uint64_t, kLanes> words{};
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      std::memcpy(&words[lane], lanes[lane]->word, 8);
    }
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      std::memcpy(lanes[lane]->word, &words.at(lane ^ lanes[lane]->gap), 8);
      lanes[lane]->state = State::kReady;
    }
  }
}

void run_block(std::span<Fiber* const> threads) {
  const unsigned count = threads.size();
  for (Fiber* thread : threads) {
    thread->state = State::kReady;
  }
  // If the first thread never waits, the others need no fibers.
  Fiber& first = *threads[turn(0, count)];
  advance(first, turn(0, count));
  if (first.state == State::kDone) {
    for (unsigned i = 1; i < count; ++i) {
      select(turn(i, count));
      entry(arguments);
    }
    return;
  }
  for (;;) {
    const unsigned warps = (count + kLanes - 1) / kLanes;
    for (unsigned i = 0; i < warps; ++i) {
      const unsigned start = turn(i, warps) * kLanes;
      run_warp(threads.subspan(start, std::min(kLanes, count - start)), start);
    }
    const auto done = std::ranges::count(threads, State::kDone, &Fiber::state);
    if (done == count) {
      return;
    }
    require(done == 0,
            "every thread of a block must reach a barrier or shuffle");
    for (Fiber* thread : threads) {
      thread->state = State::kReady;
    }
  }
}

}  // namespace

void set_reversed(bool now) {
  const auto lock = lock_machine();
  reversed = now;
}

bool is_reversed() { return reversed; }

void run_grid(Module& module, Coordinates grid, Coordinates block,
              const void* given) {
  runtime = {.block_size = block,
             .grid_size = grid,
             .resolve = [](const void* device, unsigned bytes,
                           unsigned alignment) -> void* {
               return context->resolve(device, bytes, alignment);
             },
             .barrier = [] { yield(State::kAtBarrier); },
             .shuffle_xor =
                 [](void* word, unsigned mask, unsigned gap) {
                   require(mask == 0xffffffff && running != nullptr,
                           "every lane in a shuffle's mask must take part");
                   running->word = word;
                   running->gap = gap;
                   yield(State::kAtShuffle);
                 }};
  context = module.context;
  entry = module.entry(&runtime);
  arguments = given;
  std::vector<Fiber*> threads(block.x * block.y);
  for (unsigned i = 0; i < threads.size(); ++i) {
    threads[i] = &fiber(i);
  }
  for (unsigned i = 0; i < grid.x * grid.y; ++i) {
    const unsigned number = turn(i, grid.x * grid.y);
    runtime.block = {number % grid.x, number / grid.x};
    run_block(threads);
  }
}

}  // namespace tandem::internal::cuda::emulator
