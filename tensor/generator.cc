#include "tensor/generator.h"

#include "tensor/ops/ops.h"
#include "tensor/runtime/thread_state.h"

namespace tandem {

using internal::this_thread;

Generator::Generator(uint64_t seed) : next_(internal::start_of(seed)) {}

GeneratorGuard::GeneratorGuard(GeneratorRef ref) : previous_(this_thread.rng) {
  if (ref.generator != nullptr) {
    this_thread.rng = &ref.generator->next_;
  }
}

GeneratorGuard::~GeneratorGuard() { this_thread.rng = previous_; }

}  // namespace tandem
