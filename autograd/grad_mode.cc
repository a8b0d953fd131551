#include "autograd/grad_mode.h"

#include <utility>

#include "tensor/runtime/thread_state.h"

namespace tandem {

bool is_grad_enabled() { return internal::this_thread.grad_enabled; }

GradModeGuard::GradModeGuard(bool enabled)
    : previous_(std::exchange(internal::this_thread.grad_enabled, enabled)) {}

GradModeGuard::~GradModeGuard() {
  internal::this_thread.grad_enabled = previous_;
}

}  // namespace tandem
