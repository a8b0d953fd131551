// Adds up the work that a rehearsal drops.
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "tests/cuda/emulator/emulator.h"
#include "tests/cuda/emulator/machine.h"
#include "tests/cuda/emulator/traffic.h"

namespace tandem::internal::cuda::emulator {
namespace {

Counts* running = nullptr;  // Under the machine's lock.

void set_running(Counts* counts) {
  const auto lock = lock_machine();
  running = counts;
}

bool is_own(const Work& work) {
  return work.kernel != nullptr || work.kind == "copy" || work.kind == "fill" ||
         work.kind == "upload" || work.kind == "download";
}

}  // namespace

void count_call(int64_t Counts::* field) {
  const auto lock = lock_machine();
  if (running != nullptr) {
    ++(running->*field);
  }
}

void count_work(const Work& work) {
  if (running == nullptr) {
    return;
  }
  CountedLaunch launch =
      work.kernel != nullptr ? estimate(*work.kernel) : CountedLaunch{};
  launch.kind = work.kind;
  for (const Operand& operand : work.operands) {
    launch.bytes += operand.bytes;
  }
  (is_own(work) ? running->own_bytes : running->library_bytes) += launch.bytes;
  running->instructions += launch.instructions;
  running->float64_instructions += launch.float64_instructions;
  running->integer_divisions += launch.integer_divisions;
  running->misaligned_matmuls += work.is_misaligned_matmul ? 1 : 0;
  running->launches.push_back(std::move(launch));
}

Counts count(const std::function<void()>& step) {
  require(is_rehearsing(), "only a rehearsal can be counted");
  Counts counts;
  {
    set_running(&counts);
    const absl::Cleanup stop = [] { set_running(nullptr); };
    step();
  }
  return counts;
}

}  // namespace tandem::internal::cuda::emulator
