#include <atomic>

#include "cuda/control.h"

namespace tandem::cuda {
namespace {

std::atomic<Settings> current;

}  // namespace

Settings settings() { return current.load(); }
void set_settings(const Settings& settings) { current.store(settings); }

}  // namespace tandem::cuda
