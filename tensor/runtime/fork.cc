#include "tensor/runtime/fork.h"

#include <pthread.h>

#include <array>

#include "absl/log/check.h"

namespace tandem::internal {
namespace {

constinit std::mutex list_mutex;
constinit std::array<std::mutex*, 8> held{};
constinit size_t count = 0;

void lock_all() {
  list_mutex.lock();
  for (size_t i = 0; i < count; ++i) {
    held[i]->lock();
  }
}

void unlock_all() {
  for (size_t i = 0; i < count; ++i) {
    held[i]->unlock();
  }
  list_mutex.unlock();
}

// `fork` calls the earliest handler last, so other handlers may still run ops.
[[gnu::constructor(101)]] void install() {
  pthread_atfork(lock_all, unlock_all, unlock_all);
}

}  // namespace

void hold_during_fork(std::mutex& mutex) {
  const std::lock_guard lock(list_mutex);
  CHECK_LT(count, held.size());
  held[count++] = &mutex;
}

}  // namespace tandem::internal
