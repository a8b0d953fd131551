#include "tensor/cpu_settings.h"

#include <atomic>

namespace tandem::cpu {
namespace {

std::atomic<Settings> current;

}  // namespace

Settings settings() { return current.load(); }
void set_settings(const Settings& settings) { current.store(settings); }

}  // namespace tandem::cpu
