// Whether this thread's ops record their history.
#pragma once

namespace tandem {

bool is_grad_enabled();

// Sets the mode for a scope.
class GradModeGuard {
 public:
  [[nodiscard]] explicit GradModeGuard(bool enabled);
  GradModeGuard(const GradModeGuard&) = delete;
  GradModeGuard& operator=(const GradModeGuard&) = delete;
  ~GradModeGuard();

 private:
  bool previous_;
};

class NoGradGuard {
 public:
  [[nodiscard]] NoGradGuard() = default;

 private:
  GradModeGuard guard_{false};
};

// torch.inference_mode(). Ops without history have no more to save here.
using InferenceModeGuard = NoGradGuard;

}  // namespace tandem
