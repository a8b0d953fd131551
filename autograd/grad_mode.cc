#include "autograd/grad_mode.h"

#include <utility>

namespace tandem {
namespace {

thread_local bool grad_enabled = true;

}  // namespace

bool is_grad_enabled() { return grad_enabled; }

GradModeGuard::GradModeGuard(bool enabled)
    : previous_(std::exchange(grad_enabled, enabled)) {}

GradModeGuard::~GradModeGuard() { grad_enabled = previous_; }

}  // namespace tandem
