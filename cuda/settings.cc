#include <atomic>
#include <cstdint>

#include "cuda/control.h"

namespace tandem::cuda {
namespace {

// Padded to a word, which loads and stores without a lock.
struct alignas(int64_t) Stored {
  Settings settings;
};
std::atomic<Stored> current;
static_assert(decltype(current)::is_always_lock_free);

}  // namespace

Settings settings() { return current.load().settings; }
void set_settings(const Settings& settings) { current.store({settings}); }

}  // namespace tandem::cuda
