#include <cxxabi.h>

#include <atomic>

#include "tensor/cpu/process/team.h"

namespace tandem::internal::cpu {
namespace {

constinit std::atomic<bool> reached = false;
constinit thread_local bool moving = false;

void notice(void* /*argument*/) {
  if (!moving) {
    reached = true;
  }
}

}  // namespace

// As `atexit`, but the handler has an owner, through which it can be run and
// removed. So moving it again and again does not lengthen the list.
void move_exit_watch() {
  void* const owner = &reached;
  moving = true;
  abi::__cxa_finalize(owner);
  moving = false;
  abi::__cxa_atexit(notice, nullptr, owner);
}

bool exit_reached_watch() { return reached; }

}  // namespace tandem::internal::cpu
