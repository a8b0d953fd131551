#include "autograd/autocast.h"

#include "tensor/fail.h"
#include "tensor/runtime/thread_state.h"

namespace tandem {

using internal::this_thread;

AutocastGuard::AutocastGuard(DType dtype, bool enabled)
    : previous_(this_thread.autocast) {
  if (internal::widened(dtype) != DType::kFloat32) {
    internal::fail("AutocastGuard: the type must be bfloat16 or float16, not ",
                   dtype);
  }
  this_thread.autocast = enabled ? dtype : DType::kFloat32;
}

AutocastGuard::~AutocastGuard() { this_thread.autocast = previous_; }

bool is_autocast_enabled() { return this_thread.autocast != DType::kFloat32; }
DType get_autocast_dtype() { return this_thread.autocast; }

}  // namespace tandem
